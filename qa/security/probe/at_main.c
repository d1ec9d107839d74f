/*
 * at_main.c - runs the probe before the program, with all that its launcher gave it.
 */
#include "probe.h"

int __real_main(int argc, char **argv);
int __wrap_main(int argc, char **argv);

int __wrap_main(int argc, char **argv)
{
	probe_serve();
	return __real_main(argc, argv);
}
