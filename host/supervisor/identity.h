/*
 * identity.h - the certificate that api presents: the operator's, or else one from the appliance's
 * CA that follows the appliance's addresses. It also tells the console where the API is.
 */
#pragma once

#include "db.h"
#include "lib/buf.h"
#include "lib/settings.h"

/* `changed` is called whenever identity_describe() would give something new. */
int identity_setup(const struct settings *settings, void (*changed)(void), struct error *err);
/* Fills in a CONTROL_IDENTITY message. */
void identity_describe(struct control_reply *reply, struct buf *tail);
/* Where the API is, with spaces between; and its CA's SHA-256. */
const char *identity_urls(void);
const char *identity_fingerprint(void);

/* Both texts are empty to go back to the appliance's own. First store it, in a job; then use it. */
void identity_store_override(struct db *db, const char *chain, const char *key);
void identity_use_override(const char *chain, const char *key);
