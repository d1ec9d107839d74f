/*
 * etcd.h - a cluster's member of etcd. It runs for as long as the supervisor's configuration
 * exists.
 */
#pragma once

/* On SIGHUP: the configuration may have come, been replaced or gone. If not, nothing happens. */
void etcd_reconsider(void);
