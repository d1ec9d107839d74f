/*
 * appliance.h - what the supervisor holds, with no machine under it.
 *
 * There are two teams. Each has a paused sandbox, a snapshot, a volume and a secret, and only the
 * first has keys. The root is a scratch folder, and the process can make no socket, send no signal
 * and set no clock.
 */
#pragma once

#include "lib/control_protocol.h"
#include "lib/settings.h"

/* Of each of a team's things, and of the team. */
#define OUR_NAME "oooooooooooooooooooo2"
#define THEIR_NAME "tttttttttttttttttttt2"
/* Of each sandbox and volume. */
#define OUR_TOKEN "token-of-our-things"
#define THEIR_TOKEN "token-of-their-things"
#define SECRET_VALUE "value-of-any-secret"

#define APPLIANCE_DATABASE DATA_DIR "/state.db"

/* It opens the event loop too. */
void appliance_setup(void);
/* For a target whose jobs do their work. Once, after appliance_enter(). */
void appliance_open_database(void);

/* Between these two, requests may be dispatched. The second undoes what they changed. */
void appliance_enter(void);
void appliance_leave(void);

/* The key of a role is its name. */
#define appliance_key(role) role_name(role)

/* These fail the run unless it ends within its size, and is printable ASCII. */
void appliance_check_text(const char *text, size_t size);
void appliance_check_error(const struct error *failure);
