/*
 * doctor.h - checks that run in turn, until one fails.
 */
#pragma once

#include "arguments.h"
#include "client.h"

enum verdict { FAILED = -1, FINE, WARNING };

struct patient {
	const struct arguments *args;
	struct client client;
	json_t *caller, *status;
};

/* Each leaves its finding in `said`, whether or not that is a fault. */
struct check {
	const char *name;
	enum verdict (*run)(struct patient *patient, struct error *said);
};

#define SAY(verdict, ...) (error_set(said, ERR_INTERNAL, __VA_ARGS__), verdict)

/* Runs doctor's own and then `more`, prints them, and gives the exit status. `tidy` may be NULL. */
int doctor_examine(const struct arguments *args, const struct check *more, size_t more_count,
		   void (*tidy)(struct patient *patient));
