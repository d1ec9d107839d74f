/*
 * credential.h - the headers that a request gains outside its sandbox: header rules, and secrets in
 * place of their placeholders. Use it only for a request that goes to `host` over verified TLS.
 */
#pragma once

#include "api/pairs.h"
#include "team.h"

/* What was added to a request. A zeroed one is empty. */
struct credentials {
	struct pairs
		added; /* a secret's name, or "" for a rule's own text, and a form of its value */
	char names[sizeof(((struct control_flow *)NULL)->secrets)]; /* with commas, cut to fit */
};

/* Whether any request of the guest's to `host` could gain something. */
bool credential_applies(const struct guest *guest, const char *host);

/* Appends `headers` to `out`, with the changes that the guest's rules and secrets call for. */
int credential_add(const struct guest *guest, const char *host, const struct pairs *headers,
		   struct pairs *out, struct credentials *credentials, struct error *err);
/* Overwrites what was added wherever `text` repeats it. */
void credential_mask(const struct credentials *credentials, char *text);
void credentials_free(struct credentials *credentials);
