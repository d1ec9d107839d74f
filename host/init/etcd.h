/*
 * etcd.h - a cluster's member of etcd. It runs for as long as the supervisor's configuration
 * exists.
 */
#pragma once

/* On SIGHUP: the configuration has come, changed or gone. */
void etcd_reconsider(void);
