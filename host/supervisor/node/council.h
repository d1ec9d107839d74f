/*
 * council.h - which nodes are members of etcd: one, three or five. For the leader's event loop.
 */
#pragma once

void council_tick(void);
