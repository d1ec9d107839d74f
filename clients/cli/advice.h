/*
 * advice.h - reports a command's failure, with what to do next.
 */
#pragma once

#include "command.h"

/*
 * One line on standard error: text, or {"error": {"kind", "message", "advice"}}. A message that
 * says what to do itself does so after a semicolon, and gets no more advice.
 */
void advice_report(const struct command *command, const struct error *err, bool as_json);
