/*
 * target.h - what a fuzz target defines, and what it is given. docs/fuzzing.md has the manual.
 *
 * An input is a script: steps with "\n%%\n" between them. A step's first byte says what to do, and
 * the rest are its arguments. Mutation can thus lengthen one step and leave the others whole.
 *
 * A function named __wrap_NAME takes the place of NAME, for callers in any other file.
 */
#pragma once

#include "lib/buf.h"
#include "lib/guest_protocol.h"

/* Only `step` is required. */
struct target {
	void (*setup)(void); /* once */
	void (*begin)(void); /* of each input */
	/* `args` has a block of just its size, which lasts until after end(). */
	void (*step)(uint8_t op, struct reader args);
	void (*end)(void); /* it must leave no memory or descriptor behind */
};

extern const struct target target;

/* Declares the two halves of a wrapped function, and begins the definition of ours. */
#define WRAP(type, name, ...)            \
	type __real_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__)

/* In every target this step first moves the clocks on, by a u16 of tenths of a second. */
#define STEP_TIME 'T'
