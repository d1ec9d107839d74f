/*
 * at_jail_tighten.c - runs the probe in a vmm that has built its machine and has both filters.
 */
#include "lib/jail.h"
#include "probe.h"

int __real_jail_tighten(const struct buf *filter, struct error *err);
int __wrap_jail_tighten(const struct buf *filter, struct error *err);

int __wrap_jail_tighten(const struct buf *filter, struct error *err)
{
	if (__real_jail_tighten(filter, err) < 0)
		return -1;
	probe_serve();
	return 0;
}
