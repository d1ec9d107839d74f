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

const struct flag opt_yes = { 'y', "yes", NULL, "do not ask first" };

int prompt_check_possible(const struct arguments *args, struct error *err)
{
	if (!arguments_get(args, &opt_yes) && !prompt_is_possible())
		return fail(err, ERR_INVALID,
			    "there is no terminal to ask on; --yes goes ahead unasked");
	return 0;
}

int prompt_consent(const struct arguments *args, const char *question, struct error *err)
{
	if (prompt_check_possible(args, err) < 0)
		return -1;
	if (!arguments_get(args, &opt_yes) && !prompt_confirm(question))
		return fail(err, ERR_CONFLICT, "nothing was changed");
	return 0;
}
