/*
 * probe.h - the part of a test build that makes forbidden attempts for the warden.
 */
#pragma once

/* Returns when the warden has done with this process, or has not come. */
void probe_serve(void);
