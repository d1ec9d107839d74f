/*
 * intake.h - making a saved machine of what `bundle import` reports. Those that take it block.
 */
#pragma once

#include "bundle.h"

/* Reads the first report. Once this has worked, its texts are sealed and its sizes are sane. */
int intake_describe(struct bundle *bundle, struct bundle_snapshot *snapshot, struct error *err);

/* Refuses a snapshot of `size_mib` that does not fit the rest of the team's quota. */
int intake_check_room(uint64_t size_mib, uint64_t room_mib, struct error *err);

/*
 * Writes all the files but the manifest into `dir_fd`. It stops before they would come to more than
 * `room_mib`, the rest of the team's quota, or would eat into the reserve of the data disk.
 */
int intake_receive(struct bundle *bundle, const struct bundle_snapshot *snapshot, int dir_fd,
		   uint64_t room_mib, struct error *err);
