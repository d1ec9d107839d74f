/*
 * run.h - running one of the system's own programs to its end.
 */
#pragma once

#include "lib/error.h"

/* For the argv of exec, which promises not to write to it but cannot say so in C. */
#define ARG(text) ((char *)(uintptr_t)(text))
#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

#define RUN_ENVIRONMENT "PATH=/usr/bin:/bin:/sbin"
/* A program that exits with this plus an error's kind has written only that error's text. */
#define RUN_STATUS_FIRST 100

/*
 * words[0] is the program's path. `in_fd` and `out_fd` may be -1. If it fails, the error is the
 * first line that it wrote to standard error. It blocks, and is thread-safe.
 */
int run_program(const char *const *words, int in_fd, int out_fd, struct error *err);
/* The same for a child that was started some other way: it reads `complaint_fd` to its end. */
int run_await(const char *name, pid_t pid, int complaint_fd, struct error *err);
/* Ends such a program. */
_Noreturn void run_exit(int result, const struct error *err);

/* Gives an unnamed file with these bytes, for a program to read. */
int run_input(const void *bytes, size_t len, struct error *err);
/* Gives an allocated phrase, such as "exited with status 1". */
char *run_describe(int wait_status);
