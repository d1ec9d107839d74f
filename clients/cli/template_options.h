/*
 * template_options.h - the options of the commands that build a template.
 */
#pragma once

#include "arguments.h"
#include "template_build.h"

extern const struct flag opt_template_name, opt_template_tag, opt_cpu_count, opt_memory_mb;
extern const struct flag opt_layer_size, opt_expose_port, opt_start_cmd, opt_start_from_image;
extern const struct flag opt_ready_cmd, opt_no_cache, opt_no_log;

#define TEMPLATE_FLAGS                                                                          \
	&opt_template_name, &opt_template_tag, &opt_cpu_count, &opt_memory_mb, &opt_layer_size, \
		&opt_expose_port, &opt_start_cmd, &opt_start_from_image, &opt_ready_cmd,        \
		&opt_no_cache, &opt_no_log

/* The caller releases `build->ports`, even after a failure. */
int template_options_read(const struct arguments *args, struct template_build *build,
			  struct error *err);

/* A size such as 512M, 2G or 1.5GiB, in powers of 1024. */
int template_options_size(const char *text, uint64_t *mib, struct error *err);
/* Makes a template's name from an image's or a folder's. The caller frees it. */
char *template_options_name(const char *source);
