/*
 * leg.h - from the settings of the management and egress networks to this machine's interfaces.
 */
#pragma once

#include <net/if.h>

#include "lib/settings.h"

#define LEG_MEMBERS_MAX 8
/* Names the interface of the egress network, if there is a separate one. */
#define EGRESS_DEVICE_FILE RUN_DIR "/egress-device"

struct leg {
	char members[LEG_MEMBERS_MAX * IFNAMSIZ]; /* the hardware, with a space after each */
	char base[IFNAMSIZ]; /* the only member, or their bond */
	char device[IFNAMSIZ]; /* `base`, or a VLAN on it; empty if the leg is not configured */
};

/*
 * `class_dir` is /sys/class/net. An interface that is not there is ERR_NOT_FOUND, and `legs` then
 * has what can be made of the others.
 */
int legs_resolve(const struct settings *settings, const char *class_dir, struct leg legs[LEG_COUNT],
		 struct error *err);
/* Logs each interface with its address, for an operator to choose from. */
void legs_show_hardware(const char *class_dir);
