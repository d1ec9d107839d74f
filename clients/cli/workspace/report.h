/*
 * report.h - tells the user of a workspace's plan, and asks whether to carry it out.
 */
#pragma once

#include <stdio.h>

#include "workspace.h"

json_t *report_json(const struct workspace *workspace);
/* A line for each change: A, M or D, and its path. */
void report_changes(FILE *out, const struct workspace *workspace);
/* On standard error: the conflicts, how to settle them, and what stays behind. */
void report_problems(const struct workspace *workspace);
/* Shows the diff on the terminal. Gives 1 if the user wants it applied, 0 if not, or -1. */
int report_review(const struct workspace *workspace, struct error *err);
