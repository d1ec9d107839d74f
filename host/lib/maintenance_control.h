/*
 * maintenance_control.h - updates, in the messages of control_protocol.h.
 */
#pragma once

#include "lib/release.h"

/* These numbers are stored. */
enum update_state {
	UPDATE_NONE,
	UPDATE_WRITING, /* to the idle slot */
	UPDATE_WRITTEN,
	UPDATE_ON_TRIAL, /* the new system has opened the data disk */
	UPDATE_APPLIED,
	UPDATE_FAILED,
};

struct control_update_order {
	char id[SHA256_HEX_SIZE]; /* of the bundle whose report was read */
	uint8_t allow_downgrade, allow_memory_loss;
};

struct control_update {
	/* The last one that was applied, or tried. */
	uint32_t state;
	char from[RELEASE_VERSION_SIZE], to[RELEASE_VERSION_SIZE], cause[240];
	uint64_t time_ms;

	struct control_staged {
		char id[SHA256_HEX_SIZE]; /* empty if there is none */
		char version[RELEASE_VERSION_SIZE], kernel[64];
		uint64_t built_ms;
		uint8_t is_downgrade, changes_kernel, warms_templates;
		uint32_t to_pause, to_end; /* of the running sandboxes */
		uint32_t paused, snapshots, templates;
	} staged;
};
