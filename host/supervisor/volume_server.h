/*
 * volume_server.h - running a volume's `volume`. We hold both ends of its gate, and start it when a
 * stream waits there; it ends by itself when it is idle. For the event loop's thread only.
 */
#pragma once

#include "volume.h"

/* Ends those that an earlier supervisor started. It blocks. */
int volume_server_setup(struct error *err);

/* Gives the volume's gate, which stays ours. One that hangs up is replaced, so ask again. */
int volume_server_gate(struct volume *volume, struct error *err);
void volume_server_free(struct volume_server *server);

/* For any thread. The first blocks until no server is writing; call the second even if it fails. */
int volume_server_freeze(struct error *err);
void volume_server_thaw(void);
