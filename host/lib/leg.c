/*
 * leg.c - finding interfaces by name or by MAC address, and naming their bonds and VLANs.
 * Runs in: init, steward.
 */
#include "lib/leg.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "lib/conf.h"
#include "lib/file.h"
#include "lib/log.h"

#define HARDWARE_MAX 64

struct hardware {
	size_t count;
	struct {
		char name[IFNAMSIZ], address[64];
	} all[HARDWARE_MAX];
};

/* Only hardware has a `device`. In a bond, it answers to the bond's address. */
static void list_hardware(const char *class_dir, struct hardware *hardware)
{
	AUTO_FREE char *pattern = xasprintf("%s/*/device", class_dir);
	glob_t found = { 0 };

	*hardware = (struct hardware){ 0 };
	glob(pattern, 0, NULL, &found);
	for (; hardware->count < MIN(found.gl_pathc, HARDWARE_MAX); hardware->count++) {
		char *folder = found.gl_pathv[hardware->count];
		AUTO_BUF struct buf address = { 0 };
		AUTO_FD int dir_fd = -1;
		struct error ignored;

		*strrchr(folder, '/') = '\0';
		dir_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		TEXT_COPY(hardware->all[hardware->count].name, strrchr(folder, '/') + 1);
		if (file_read(dir_fd, "bonding_slave/perm_hwaddr", KIB, &address, &ignored) == 0 ||
		    file_read(dir_fd, "address", KIB, &address, &ignored) == 0)
			TEXT_COPY(hardware->all[hardware->count].address,
				  conf_trim((char *)address.data));
	}
	globfree(&found);
}

void legs_show_hardware(const char *class_dir)
{
	struct hardware hardware;

	list_hardware(class_dir, &hardware);
	for (size_t i = 0; i < hardware.count; i++)
		log_line("found the interface %s: %s", hardware.all[i].name,
			 hardware.all[i].address);
}

struct members {
	uint64_t found; /* a bit for each piece of hardware */
	unsigned named;
};

/* Of one that is not there, it only tells `absence`. */
static int find_members(const struct hardware *hardware, const char *names, struct members *members,
			struct error *absence, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(names);
	char *rest = copy;

	for (char *dash; (dash = strchr(copy, '-'));)
		*dash = ':';
	for (const char *name; (name = strsep(&rest, SETTINGS_NAME_SEPARATORS));) {
		size_t i = 0;

		while (i < hardware->count && strcasecmp(hardware->all[i].name, name) != 0 &&
		       strcasecmp(hardware->all[i].address, name) != 0)
			i++;
		if (!*name)
			continue;
		members->named++;
		if (i == hardware->count)
			error_set(absence, ERR_NOT_FOUND, "this machine has no interface %s", name);
		else if (members->found & 1ULL << i)
			return fail(err, ERR_INVALID, "%s is named twice", hardware->all[i].name);
		else
			members->found |= 1ULL << i;
	}
	if (members->named > LEG_MEMBERS_MAX)
		return fail(err, ERR_INVALID, "a bond has at most %d members", LEG_MEMBERS_MAX);
	return 0;
}

static void name_devices(const struct hardware *hardware, struct members members, const char *bond,
			 uint32_t vlan, struct leg *leg)
{
	for (size_t i = 0; i < hardware->count; i++) {
		const size_t len = strlen(leg->members);

		if (!(members.found & 1ULL << i))
			continue;
		snprintf(leg->members + len, sizeof(leg->members) - len, "%s ",
			 hardware->all[i].name);
		TEXT_COPY(leg->base, members.named > 1 ? bond : hardware->all[i].name);
	}
	TEXT_COPY(leg->device, leg->base);
	if (vlan && members.found)
		snprintf(leg->device, sizeof(leg->device), "%.10s.%u", leg->base, vlan % 4096);
}

int legs_resolve(const struct settings *settings, const char *class_dir, struct leg legs[LEG_COUNT],
		 struct error *err)
{
	const struct leg_settings *wanted = settings->legs;
	struct members members[LEG_COUNT] = { 0 };
	struct error absence = { 0 };
	struct hardware hardware;
	uint64_t shared;

	list_hardware(class_dir, &hardware);
	memset(legs, 0, LEG_COUNT * sizeof(*legs));
	for (size_t i = 0; i < LEG_COUNT; i++) {
		if (find_members(&hardware, wanted[i].interface, &members[i], &absence, err) < 0)
			return fail_wrap(err, "%s_interface", settings_leg_name(i));
		name_devices(&hardware, members[i],
			     members[i].found == members[0].found ? "bond0" : "bond1",
			     wanted[i].vlan, &legs[i]);
	}
	shared = members[LEG_MANAGEMENT].found & members[LEG_EGRESS].found;
	if (shared && (members[LEG_MANAGEMENT].found != members[LEG_EGRESS].found ||
		       wanted[LEG_MANAGEMENT].vlan == wanted[LEG_EGRESS].vlan ||
		       strcasecmp(wanted[LEG_MANAGEMENT].bond, wanted[LEG_EGRESS].bond) != 0))
		return fail(err, ERR_INVALID,
			    "management and egress can share interfaces only if they have the same "
			    "ones, the same kind of bond, and different VLANs");
	*err = absence;
	return *absence.text ? -1 : 0;
}
