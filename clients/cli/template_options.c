/*
 * template_options.c - reads the options of a build.
 * Runs in: redoubt.
 */
#include "template_options.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "lib/conf.h"
#include "text.h"

#define DIGITS "0123456789"
#define NAME_MAX_LEN 63

const struct flag opt_template_name = { 'n', "name", "NAME[:TAG]",
					"call it this (default: after its source)" },
		  opt_template_tag = { 't', "tag", "TAG,...", "give the build these tags" },
		  opt_cpu_count = { 0, "cpu-count", "N", "each sandbox's processors" },
		  opt_memory_mb = { 0, "memory-mb", "MIB", "each sandbox's memory: 512, 2G" },
		  opt_layer_size = { 0, "writable-layer-size", "SIZE",
				     "how much each sandbox may write: 512M, 2G (default: 8G)" },
		  opt_expose_port = { 0, "expose-port", "PORT,...",
				      "a port that it serves; a start command must open it" },
		  opt_start_cmd = { 0, "start-cmd", "COMMAND",
				    "have this running in every sandbox" },
		  opt_start_from_image = { 0, "start-from-image", NULL,
					   "start the image's ENTRYPOINT and CMD" },
		  opt_ready_cmd = { 0, "ready-cmd", "COMMAND",
				    "wait until this succeeds, and not for ports" },
		  opt_no_cache = { 0, "no-cache", NULL,
				   "run every step, and pull the image again" },
		  opt_no_log = { 'q', "quiet", NULL, "show the log only if the build fails" };

int template_options_size(const char *text, uint64_t *mib, struct error *err)
{
	static const char letters[] = "MGT";
	AUTO_FREE char *copy = xstrdup(text);
	const char *number = conf_trim(copy), *unit = number + strspn(number, DIGITS), *letter;
	double size;

	if (unit != number && *unit == '.' && isdigit((unsigned char)unit[1]))
		unit += 1 + strspn(unit + 1, DIGITS);
	size = unit == number ? 0 : strtod(number, NULL);
	unit += strspn(unit, " ");
	letter = *unit ? strchr(letters, toupper((unsigned char)*unit)) : NULL;
	if (!letter || (unit[1] && strcasecmp(unit + 1, "B") != 0 &&
			strcasecmp(unit + 1, "i") != 0 && strcasecmp(unit + 1, "iB") != 0))
		return fail(err, ERR_INVALID,
			    "\"%.40s\" is not a size with a unit, such as 512M or 2G", text);
	size *= (double)(1UL << 10 * (letter - letters));
	if (size < 1 || size > INT32_MAX)
		return fail(err, ERR_INVALID, "%.40s is not a size that a sandbox can have", text);
	*mib = (uint64_t)size;
	return 0;
}

char *template_options_name(const char *source)
{
	char *name = xcalloc(NAME_MAX_LEN + 1, 1);
	size_t len = 0;

	for (; *source && len < NAME_MAX_LEN; source++) {
		if (isalnum((unsigned char)*source))
			name[len++] = (char)tolower((unsigned char)*source);
		else if (len && name[len - 1] != '-')
			name[len++] = '-';
	}
	if (len && name[len - 1] == '-')
		name[len - 1] = '\0';
	return name;
}

static int read_sizes(const struct arguments *args, struct template_build *build, struct error *err)
{
	const char *cpus = arguments_get(args, &opt_cpu_count);
	const char *memory = arguments_get(args, &opt_memory_mb);
	const char *disk = arguments_get(args, &opt_layer_size);

	if (cpus && text_number(cpus, 1, INT32_MAX, &build->vcpus, err) < 0)
		return fail_wrap(err, "--%s", opt_cpu_count.name);
	if (memory && (memory[strspn(memory, DIGITS)]
			       ? template_options_size(memory, &build->memory_mib, err)
			       : text_number(memory, 1, INT32_MAX, &build->memory_mib, err)) < 0)
		return fail_wrap(err, "--%s", opt_memory_mb.name);
	if (disk && template_options_size(disk, &build->disk_mib, err) < 0)
		return fail_wrap(err, "--%s", opt_layer_size.name);
	return 0;
}

static int read_ports(const json_t *words, struct template_build *build, struct error *err)
{
	build->ports = words ? json_array() : NULL;
	for (size_t i = 0; i < json_array_size(words); i++) {
		AUTO_FREE char *word = xstrdup(json_string_value(json_array_get(words, i)));
		char *slash = strchr(word, '/');
		uint64_t port;

		if (slash && strcasecmp(slash, "/tcp") == 0)
			*slash = '\0';
		if (text_number(conf_trim(word), 1, UINT16_MAX, &port, err) < 0)
			return fail_wrap(err, "--%s", opt_expose_port.name);
		json_array_append_new(build->ports, json_integer((json_int_t)port));
	}
	return 0;
}

int template_options_read(const struct arguments *args, struct template_build *build,
			  struct error *err)
{
	*build = (struct template_build){
		.name = arguments_get(args, &opt_template_name),
		.tags = arguments_list(args, &opt_template_tag),
		.start_cmd = arguments_get(args, &opt_start_cmd),
		.ready_cmd = arguments_get(args, &opt_ready_cmd),
		.starts_image = arguments_get(args, &opt_start_from_image),
		.skips_cache = arguments_get(args, &opt_no_cache),
		.is_quiet = arguments_get(args, &opt_no_log),
	};
	if (build->start_cmd && build->starts_image)
		return fail(err, ERR_INVALID,
			    "--start-cmd and --start-from-image cannot go together");
	if (read_sizes(args, build, err) < 0)
		return -1;
	return read_ports(arguments_list(args, &opt_expose_port), build, err);
}
