/*
 * prompt.c - a question with a yes or a no.
 * Runs in: redoubt. Trusts: nothing that waits to be read; a guest can make a terminal answer.
 */
#include "prompt.h"

#include <stdio.h>
#include <strings.h>
#include <termios.h>

#include "lib/conf.h"

bool prompt_is_possible(void)
{
	return isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
}

bool prompt_confirm(const char *question)
{
	char line[4096] = ""; /* as long as a terminal's */
	const char *answer;

	tcflush(STDIN_FILENO, TCIFLUSH);
	fprintf(stderr, "%s [y/N] ", question);
	if (read(STDIN_FILENO, line, sizeof(line) - 1) <= 0)
		fputc('\n', stderr);
	answer = conf_trim(line);
	return strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0;
}
