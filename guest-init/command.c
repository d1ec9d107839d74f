/*
 * command.c - what a process starts with. Later variables win: the user's own, the template's, the
 * sandbox's, the request's.
 */
#include "command.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "trust.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define VARIABLES_MAX 16384

static void add_list(struct buf *strings, struct text_list list)
{
	for (uint32_t i = 0; i < list.count; i++) {
		const char *text = reader_text(&list.items);

		buf_add(strings, text, strlen(text) + 1);
	}
}

static void add_variable(struct buf *strings, const char *name, const char *value)
{
	buf_add(strings, name, strlen(name));
	buf_u8(strings, '=');
	buf_add(strings, value, strlen(value) + 1);
}

int command_check_variables(struct text_list env, struct error *err)
{
	if (env.count > VARIABLES_MAX)
		return fail(err, ERR_INVALID, "there are more than %d variables", VARIABLES_MAX);
	for (uint32_t i = 0; i < env.count; i++) {
		const char *text = reader_text(&env.items);

		if (text[0] == '=' || !strchr(text, '='))
			return fail(err, ERR_INVALID, "variable %u has no name or no value", i + 1);
	}
	return 0;
}

static const char *last_path(struct text_list env, const char *path)
{
	for (uint32_t i = 0; i < env.count; i++) {
		const char *text = reader_text(&env.items);

		if (strncmp(text, "PATH=", strlen("PATH=")) == 0)
			path = text + strlen("PATH=");
	}
	return path;
}

static bool is_login_shell(struct text_list argv)
{
	const char *program = reader_text(&argv.items);
	size_t len = strlen(program);

	if (len < 2 || strcmp(program + len - 2, "sh") != 0)
		return false;
	for (uint32_t i = 1; i < argv.count; i++) {
		const char *option = reader_text(&argv.items);

		if (option[0] != '-')
			return false;
		if (option[1] == '-' ? strcmp(option, "--login") == 0 : strchr(option, 'l') != NULL)
			return true;
	}
	return false;
}

static bool is_program(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && (status.st_mode & 0111);
}

/* Only absolute directories are searched. */
static char *search_path(const char *name, const char *path)
{
	while (*path) {
		size_t len = strcspn(path, ":");
		char *candidate = xasprintf("%.*s/%s", (int)len, path, name);

		if (path[0] == '/' && is_program(candidate))
			return candidate;
		free(candidate);
		path += len + (path[len] == ':');
	}
	return NULL;
}

/* The SDKs ask for /bin/bash whatever the image holds. */
static char *substitute_shell(const char *path)
{
	char *shell = search_path("bash", path);

	return shell ? shell : search_path("sh", DEFAULT_PATH);
}

/* Sets the program, and adds the name that it should see as its own. */
static int find_program(struct command *command, const char *name, const char *path,
			struct error *err)
{
	if (strcmp(name, "/bin/bash") == 0 && !is_program(name)) {
		command->program = substitute_shell(path);
		if (!command->program)
			return fail(err, ERR_INVALID,
				    "the image has neither /bin/bash nor /bin/sh");
		name = command->program; /* BusyBox acts by its name */
	} else {
		command->program = strchr(name, '/') ? xstrdup(name) : search_path(name, path);
		if (!command->program)
			return fail(err, ERR_INVALID, "there is no program '%s' in PATH", name);
	}
	buf_add(&command->strings, name, strlen(name) + 1);
	return 0;
}

void command_add_shared_variables(struct buf *strings)
{
	trust_add_variables(strings);
	add_list(strings, scope_template_environment());
	add_list(strings, scope_environment());
}

static void add_environment(struct command *command, const struct command_request *request,
			    const char *path)
{
	struct buf *strings = &command->strings;
	struct utsname system;

	add_variable(strings, "PATH", path);
	add_variable(strings, "HOME", command->account.home);
	add_variable(strings, "USER", command->account.name);
	add_variable(strings, "LOGNAME", command->account.name);
	if (uname(&system) == 0)
		add_variable(strings, "HOSTNAME", system.nodename);
	if (request->terminal)
		add_variable(strings, "TERM", "xterm");
	if (is_login_shell(request->argv))
		add_variable(strings, COMMAND_PATH_VARIABLE, path);
	command_add_shared_variables(strings);
	add_list(strings, request->env);
}

/* Puts `variable` in the NULL-terminated `envp`, in place of any with the same name. */
static void set_variable(char **envp, char *variable)
{
	size_t name_len = strcspn(variable, "=") + 1;

	while (*envp && strncmp(*envp, variable, name_len) != 0)
		envp++;
	*envp = variable;
}

/* Points argv and envp, which share one array, into `strings`. */
static void index_strings(struct command *command, size_t argc)
{
	char *at = (char *)command->strings.data, *end = at + command->strings.len;
	size_t count = 0;

	for (const char *text = at; text < end; text += strlen(text) + 1)
		count++;
	command->argv = xcalloc(count + 2, sizeof(char *));
	command->envp = command->argv + argc + 1;
	for (size_t i = 0; at < end; i++, at += strlen(at) + 1) {
		if (i < argc)
			command->argv[i] = at;
		else
			set_variable(command->envp, at);
	}
}

int command_prepare(struct command *command, const struct command_request *request,
		    struct error *err)
{
	const char *template_path = last_path(scope_template_environment(), DEFAULT_PATH);
	const char *path = last_path(request->env, last_path(scope_environment(), template_path));
	AUTO_SCOPE struct scope scope = { 0 };
	struct text_list arguments = request->argv;
	const char *name = reader_text(&arguments.items);

	*command = (struct command){ 0 };
	if (!arguments.count-- || !*name)
		return fail(err, ERR_INVALID, "the command names no program");
	if (command_check_variables(request->env, err) < 0 ||
	    scope_open(&scope, request->user, err) < 0)
		return -1;
	buf_reserve(&command->strings, KIB);
	if (find_program(command, name, path, err) < 0) {
		command_free(command);
		return -1;
	}
	command->cwd = scope_path(&scope, request->cwd);
	command->cwd_optional = !*request->cwd && !scope.workdir;
	command->account = scope.account;
	scope.account = (struct account){ 0 };

	add_list(&command->strings, arguments);
	add_environment(command, request, path);
	index_strings(command, request->argv.count);
	return 0;
}

void command_free(struct command *command)
{
	account_free(&command->account);
	buf_free(&command->strings);
	free(command->program);
	free(command->cwd);
	free(command->argv);
	*command = (struct command){ 0 };
}
