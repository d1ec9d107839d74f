/*
 * settings.c - the names, limits and defaults of the configuration.
 * Runs in: init, supervisor.
 */
#include "lib/settings.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>

#include "lib/conf.h"

/* The interpreter's image and memory take about 1.3 GiB. A disk of 8 GiB holds a little less. */
#define INTERPRETER_DATA_MIN (7 * GIB + GIB / 2)

struct template_file {
	struct builtin_template template;
	struct builtin_warming warming;
};

#define TEMPLATE_FIELD(part, member, kind)                                                        \
	.name = #member, .type = (kind),                                                          \
	.offset = offsetof(struct template_file, part) + offsetof(struct builtin_##part, member), \
	.size = sizeof(((struct builtin_##part *)0)->member)

static int check_host_name(const char *name, struct error *err)
{
	const char *dot = strrchr(name, '.'), *last_label = dot ? dot + 1 : name;
	size_t label = 0;
	bool sound = strlen(name) <= 253;

	for (const char *at = name; *at && sound; at++) {
		sound = *at == '.' ? label > 0 : isalnum((unsigned char)*at) || *at == '-';
		label = *at == '.' ? 0 : label + 1;
		sound = sound && label <= 63;
	}
	/* A last label of digits alone is a mistyped address. */
	if (!sound || label == strspn(last_label, "0123456789"))
		return fail(err, ERR_INVALID, "\"%s\" is not a host name", name);
	return 0;
}

static int check_domain(const char *name, struct error *err)
{
	return *name ? check_host_name(name, err) : 0;
}

static int check_names(const char *names, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(names);
	char *rest = copy;
	struct in6_addr address;

	for (char *name; (name = strsep(&rest, SETTINGS_NAME_SEPARATORS));)
		if (*name && inet_pton(AF_INET, name, &address) != 1 &&
		    inet_pton(AF_INET6, name, &address) != 1 && check_host_name(name, err) < 0)
			return fail(err, ERR_INVALID, "\"%s\" is not a host name or an address",
				    name);
	return 0;
}

static int check_terminal(const char *name, struct error *err)
{
	for (const char *at = name; *at; at++)
		if (!isalnum((unsigned char)*at))
			return fail(err, ERR_INVALID,
				    "\"%s\" is not a terminal's name, such as ttyS1", name);
	return 0;
}

static bool is_auto(const char *choice)
{
	return strcasecmp(choice, "auto") == 0;
}

static int check_choice(const char *choice, struct error *err)
{
	bool flag;

	if (!is_auto(choice) && conf_flag(choice, &flag, err) < 0)
		return fail(err, ERR_INVALID, "\"%s\" is not yes, no or auto", choice);
	return 0;
}

int settings_read(const char *path, struct settings *out, struct error *err)
{
	static const struct conf_field fields[] = {
		{ CONF_FIELD(struct settings, data_disk, CONF_TEXT) },
		{ CONF_FIELD(struct settings, data_disk_erase, CONF_FLAG) },
		{ CONF_FIELD(struct settings, names, CONF_TEXT), .check = check_names },
		{ CONF_FIELD(struct settings, domain, CONF_TEXT), .check = check_domain },
		{ CONF_FIELD(struct settings, https_port, CONF_NUMBER), .min = 1, .max = 65535 },
		{ CONF_FIELD(struct settings, http_port, CONF_NUMBER), .max = 65535 },
		{ CONF_FIELD(struct settings, pool_size, CONF_NUMBER), .max = 1024 },
		{ CONF_FIELD(struct settings, audit_size_mib, CONF_NUMBER),
		  .min = AUDIT_SIZE_MIN_MIB, .max = 65536 },
		{ CONF_FIELD(struct settings, rescue_shell, CONF_TEXT), .check = check_terminal },
		{ CONF_FIELD(struct settings, interpreter, CONF_TEXT), .check = check_choice },
	};

	*out = (struct settings){ .https_port = 443, .pool_size = 4, .interpreter = "auto" };
	if (conf_read(AT_FDCWD, path, fields, ARRAY_LEN(fields), out, err) < 0)
		return err->kind == ERR_NOT_FOUND ? 0 : -1;
	if (out->http_port == out->https_port)
		return fail(err, ERR_INVALID, "%s: http_port and https_port are both %u", path,
			    out->http_port);
	if (out->data_disk_erase && !*out->data_disk)
		return fail(err, ERR_INVALID, "%s: data_disk_erase needs data_disk", path);
	return 0;
}

int settings_check_interpreter(const struct settings *settings, const char *data_dir,
			       struct error *err)
{
	struct statvfs data;
	bool wanted;

	if (!is_auto(settings->interpreter)) {
		if (conf_flag(settings->interpreter, &wanted, err) == 0 && wanted)
			return 0;
		return fail(err, ERR_NOT_FOUND,
			    "the code interpreter is turned off by the setting \"interpreter\"");
	}
	if (statvfs(data_dir, &data) < 0)
		return fail_errno(err, "measure the data disk");
	if ((uint64_t)data.f_blocks * data.f_frsize < INTERPRETER_DATA_MIN)
		return fail(err, ERR_NOT_FOUND,
			    "the code interpreter is off, as there is less than 8 GiB for data; "
			    "\"interpreter = yes\" turns it on");
	return 0;
}

static int read_template_file(const char *name, struct template_file *out, struct error *err)
{
	static const struct conf_field fields[] = {
		{ TEMPLATE_FIELD(template, image, CONF_TEXT) },
		{ TEMPLATE_FIELD(template, system, CONF_TEXT) },
		{ TEMPLATE_FIELD(template, user, CONF_TEXT) },
		{ TEMPLATE_FIELD(template, vcpus, CONF_NUMBER), .min = 1, .max = 32 },
		{ TEMPLATE_FIELD(template, memory_mib, CONF_NUMBER), .min = 128, .max = 1U << 20 },
		{ TEMPLATE_FIELD(template, disk_mib, CONF_NUMBER), .min = 64, .max = 1U << 24 },
		{ TEMPLATE_FIELD(warming, workdir, CONF_TEXT) },
		{ TEMPLATE_FIELD(warming, start, CONF_TEXT) },
		{ TEMPLATE_FIELD(warming, ready, CONF_TEXT) },
		{ TEMPLATE_FIELD(warming, rehearse, CONF_TEXT) },
	};
	AUTO_FREE char *path = xasprintf(SYSTEM_DIR "/templates/%s.conf", name);

	memset(out, 0, sizeof(*out));
	return conf_read(AT_FDCWD, path, fields, ARRAY_LEN(fields), out, err);
}

int settings_read_template(const char *name, struct builtin_template *out, struct error *err)
{
	struct template_file file;
	int result = read_template_file(name, &file, err);

	memcpy(out, &file.template, sizeof(*out));
	return result;
}

int settings_read_warming(const char *name, struct builtin_warming *out, struct error *err)
{
	struct template_file file;
	int result = read_template_file(name, &file, err);

	*out = file.warming;
	return result;
}
