/*
 * asking.h - questions for an operator.
 */
#pragma once

#include "lib/error.h"

#define ASKING_LINE_SIZE 1200

/*
 * On the terminal that is standard input, with the answer trimmed. False if none comes within five
 * minutes, so that a session that was left open ends.
 */
bool asking_line(const char *question, bool is_secret, char answer[ASKING_LINE_SIZE]);
/* For one of several: it takes what was pasted ahead, less its empty lines. */
bool asking_next_line(const char *question, char answer[ASKING_LINE_SIZE]);
/* Before the consoles have programs of their own: shows nothing that is typed, and waits for ever.
 */
int asking_any_console(const char *question, char answer[ASKING_LINE_SIZE], struct error *err);
