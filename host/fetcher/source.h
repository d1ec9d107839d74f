/*
 * source.h - one repository of a registry or a mirror, by the OCI distribution specification.
 * Each call logs in when it is asked to, and tries again after a fault that may pass.
 */
#pragma once

#include "web.h"

struct source {
	struct web web;
	char *repository; /* with the mirror's prefix */
	bool logs_in;
	char *token;
};

/* Keeps a pointer into `from`. It connects to nothing yet. */
void source_open(struct source *source, const struct registry_source *from, const char *repository);
void source_close(struct source *source);

/* These replace what is in `out`. `name` is a tag or a digest. Nothing is checked but the size. */
int source_manifest(struct source *source, const char *name, size_t max, struct buf *out,
		    struct error *err);
int source_small_blob(struct source *source, const char *digest, size_t max, struct buf *out,
		      struct error *err);
/* Gives the sink whatever it has not taken yet. */
int source_blob(struct source *source, const char *digest, struct sink *sink, struct error *err);
