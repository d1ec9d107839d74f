/*
 * manual.c - the command manual, which writes redoubt(1) from the tables of commands.
 * Runs in: redoubt.
 */
#include <string.h>

#include "command.h"
#include "table.h"
#include "text.h"

static const char head[] =
	".TH REDOUBT 1 \"\" \"Redoubt " REDOUBT_VERSION "\"\n"
	".nh\n.ad l\n"
	".SH NAME\nredoubt \\- run untrusted code in the microVMs of a Redoubt appliance\n"
	".SH SYNOPSIS\n.B redoubt\nCOMMAND [OPTION...] [ARGUMENT...]\n"
	".SH DESCRIPTION\nStart with\n.BR \"redoubt login\" ,\nand check the result with\n"
	".BR \"redoubt doctor\" .\nA duration is 90, 90s, 15m, 2h or 30d.\n"
	"Every command takes these options:\n";

static const char tail[] =
	".SH EXIT STATUS\n"
	"0 is success, 1 a failure, 2 a mistake in the arguments, and 3 a workspace's conflicts.\n"
	"A command that runs one in a sandbox gives that one's status: 128 plus a signal that\n"
	"ended it, and 125 for a failure of its own.\n"
	".SH ENVIRONMENT\n"
	".TP\n.B REDOUBT_APPLIANCE\nThe saved login to use.\n"
	".TP\n.B E2B_API_URL, E2B_API_KEY, E2B_SANDBOX_URL, SSL_CERT_FILE\n"
	"An appliance, a key and a CA, as for the E2B SDKs. With E2B_API_URL set, they take the\n"
	"place of the default login.\n"
	".SH FILES\n"
	".TP\n.I ~/.config/redoubt/appliances/\nLogins. XDG_CONFIG_HOME moves it.\n"
	".TP\n.I ~/.local/state/redoubt/workspaces/\n"
	"Workspaces, and changes that are not applied yet. XDG_STATE_HOME moves it.\n";

/* Adds `text` so that roff shows it as it is, and then `after`. */
static void add_text(struct buf *page, const char *text, const char *after)
{
	buf_printf(page, "\\&");
	for (; *text; text++) {
		static const char special[] = "\\-'`\"^~\n";
		static const char *const forms[] = { "\\e",   "\\-",   "\\(aq", "\\(ga",
						     "\\(dq", "\\(ha", "\\(ti", "\n\\&" };
		const char *found = strchr(special, *text);

		if (found)
			buf_printf(page, "%s", forms[found - special]);
		else
			buf_add(page, text, 1);
	}
	buf_printf(page, "%s", after);
}

static void add_options(struct buf *page, const struct flag *const *options)
{
	for (; options && *options; options++) {
		const struct flag *option = *options;

		buf_printf(page, ".TP\n\\fB");
		if (option->letter)
			buf_printf(page, "\\-%c, ", option->letter);
		buf_printf(page, "\\-\\-");
		add_text(page, option->name, option->value ? "\\fR " : "\\fR");
		add_text(page, option->value ? option->value : "", "\n");
		add_text(page, option->help, "\n");
	}
}

static int command_manual(UNUSED struct client *client, const struct arguments *args,
			  UNUSED struct error *err)
{
	AUTO_FREE const struct flag **common = syntax_options(&(struct syntax){ 0 });
	AUTO_BUF struct buf page = { 0 };
	const struct command *command;

	buf_printf(&page, "%s", head);
	add_options(&page, common);
	buf_printf(&page, ".SH COMMANDS\n");
	for (size_t i = 0; (command = command_at(i)); i++) {
		buf_printf(&page, ".SS redoubt ");
		add_text(&page, command->name, " ");
		add_text(&page, command->words, "\n");
		add_text(&page, command->summary, "\n");
		add_options(&page, command->syntax.options);
		buf_printf(&page, ".PP\n.RS 4\n.EX\n");
		add_text(&page, command->examples, "\n.EE\n.RE\n");
	}
	buf_printf(&page, "%s", tail);
	return table_show_text(args, "page", (const char *)page.data);
}

const struct command manual_commands[] = {
	{ "manual",
	  "",
	  "print the manual page",
	  command_manual,
	  { 0, 0, NULL, false },
	  "redoubt manual | man -l -",
	  COMMAND_LOCAL },
	{ NULL },
};
