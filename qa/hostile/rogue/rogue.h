/*
 * rogue.h - the ways in which the test guest misbehaves. Each gives the program's exit status.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Prints where its page table and two spare pages are, then obeys the lines of its input. */
int physical_serve(void);
volatile uint32_t *physical_word(uint64_t gpa);

struct forgery {
	uint64_t receive_gpa, transmit_gpa; /* the vsock's rings */
	uint64_t notify_gpa;
	uint64_t packet_gpa, len; /* at the start of a spare page */
};

/* Sends the packet to each of the host's first 65,536 ports, and then prints a line. */
void forger_send(const struct forgery *forgery);

/* Takes the call port from guest-init, and answers each call from a file in `folder`. */
int impostor_answer_calls(const char *folder);
/* Sends a file's bytes on guest-init's control stream. */
int impostor_send_control(const char *path);

/* Dials the host's vsock ports until its input ends, and prints how many were refused. */
int dialler_flood(void);

/* A flood goes on until there is input, or an end of it. */
bool rogue_is_interrupted(void);
_Noreturn void rogue_fail(const char *what);
