/*
 * filter.c - the sandbox's own rules can hide its new files, and do nothing else.
 * Runs in: redoubt. Trusts: the rules on this machine.
 */
#include "filter.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>

#include "folder.h"
#include "git.h"

#define GITIGNORE ".gitignore"

static const char secret_names[] =
	".env\n.env.*\n*.env\n.envrc\n!.env.example\n!.env.sample\n!.env.template\n"
	"*.pem\n*.key\n*.p8\n*.p12\n*.pfx\n*.ppk\n*.jks\n*.keystore\n*.kdbx\n"
	"id_rsa\nid_dsa\nid_ecdsa\nid_ecdsa_sk\nid_ed25519\nid_ed25519_sk\n"
	".ssh\n.gnupg\n.aws\n.azure\n.kube\n.netrc\n.npmrc\n.pypirc\n.pgpass\n.git-credentials\n"
	"*.tfstate\n*.tfstate.backup\n";

char *filter_fold(const char *path)
{
	char *folded = xstrdup(path), *to = folded, *name = folded;

	for (;; path++) {
		while ((!*path || *path == '/') && to > name && strchr(". ", to[-1]))
			to--;
		*to++ = (char)tolower((unsigned char)*path);
		if (!*path)
			return folded;
		if (*path == '/')
			name = to;
	}
}

bool filter_is_key(const void *bytes, size_t len)
{
	AUTO_FREE char *start = xmemdup(bytes, MIN(len, KIB));
	const char *begin = strstr(start, "-----BEGIN ");
	const char *kind = begin ? strstr(begin, "PRIVATE KEY") : NULL;

	if (!kind || memchr(begin, '\n', (size_t)(kind - begin)))
		return false;
	/* A PEM file, or a cloud's JSON key. Source code that names the format is neither. */
	return begin == start || begin[-1] == '\n' || strstr(start, "\"private_key\"");
}

static char *find_repository(const char *directory)
{
	char *top = xstrdup(directory);

	for (char *slash = strchr(top, '\0'); slash && slash != top; slash = strrchr(top, '/')) {
		AUTO_FREE char *git = xasprintf("%.*s/.git", (int)(slash - top), top);

		*slash = '\0';
		if (access(git, F_OK) == 0)
			return top;
	}
	free(top);
	return NULL;
}

static int add_file(struct filter *filter, const char *base, const char *directory,
		    const char *name, struct error *err)
{
	AUTO_FREE char *path =
		*name == '/' ? xstrdup(name) : xasprintf("%s/%s%s", directory, base, name);
	AUTO_FREE char *real = realpath(path, NULL);

	return real ? ignore_add_file(&filter->local, base, AT_FDCWD, real, err) : 0;
}

/* If those rules leave out the workspace itself, it is no part of that repository. */
static int add_outer_rules(struct filter *filter, struct error *err)
{
	AUTO_FREE char *exclude =
		git_ask_line(filter->repository, "rev-parse --git-path info/exclude");
	const size_t own = filter->local.count;

	if (add_file(filter, "", filter->repository, *exclude ? exclude : ".git/info/exclude",
		     err) < 0)
		return -1;
	for (const char *at = filter->prefix; *at; at = strchr(at, '/') + 1) {
		AUTO_FREE char *base = xmemdup(filter->prefix, (size_t)(at - filter->prefix));
		AUTO_FREE char *next = xasprintf("%s%.*s", base, (int)strcspn(at, "/"), at);

		if (add_file(filter, base, filter->repository, GITIGNORE, err) < 0)
			return -1;
		if (ignore_matches(&filter->local, next, true)) {
			ignore_truncate(&filter->local, own);
			break;
		}
	}
	return 0;
}

static int add_users_rules(struct filter *filter, const char *top, struct error *err)
{
	AUTO_FREE char *chosen = git_ask_line(top, "config --path core.excludesFile");
	AUTO_FREE char *config = folder_path(FOLDER_CONFIG, err);

	if (*chosen)
		return add_file(filter, "", top, chosen, err);
	if (!config)
		return 0;
	*strrchr(config, '/') = '\0';
	return add_file(filter, "", config, "git/ignore", err);
}

int filter_open(struct filter *filter, const char *directory, const json_t *includes,
		struct error *err)
{
	const char *below;

	*filter = (struct filter){ .repository = find_repository(directory),
				   .include_patterns = includes };
	below = filter->repository ? directory + strlen(filter->repository) : "";
	filter->prefix = *below ? xasprintf("%s/", below + 1) : xstrdup("");
	ignore_add(&filter->secrets, "", secret_names);
	for (size_t i = 0; i < json_array_size(includes); i++)
		ignore_add(&filter->includes, "", json_string_value(json_array_get(includes, i)));
	if (add_users_rules(filter, filter->repository ? filter->repository : directory, err) < 0)
		return -1;
	return filter->repository ? add_outer_rules(filter, err) : 0;
}

void filter_close(struct filter *filter)
{
	ignore_free(&filter->local);
	ignore_free(&filter->guest);
	ignore_free(&filter->secrets);
	ignore_free(&filter->includes);
	free(filter->prefix);
	free(filter->repository);
}

static char *base_of(const char *prefix, const struct path_entry *directory)
{
	return xasprintf("%s%s%s", prefix, directory->path, *directory->path ? "/" : "");
}

int filter_add_local(struct filter *filter, const struct path_entry *directory, int dir_fd,
		     struct error *err)
{
	AUTO_FREE char *base = base_of(filter->prefix, directory);

	return ignore_add_file(&filter->local, base, dir_fd, GITIGNORE, err);
}

void filter_add_guest(struct filter *filter, const struct path_entry *directory, const char *lines)
{
	AUTO_FREE char *base = base_of("", directory);

	ignore_add(&filter->guest, base, lines);
}

/* Whether a pattern spells out a path through this directory, which must then be entered. */
static bool leads_to_include(const struct filter *filter, const char *path)
{
	for (size_t i = 0; i < json_array_size(filter->include_patterns); i++) {
		const char *pattern =
			json_string_value(json_array_get(filter->include_patterns, i));

		pattern += *pattern == '/';
		if (strncmp(pattern, path, strlen(path)) == 0 && pattern[strlen(path)] == '/')
			return true;
	}
	return false;
}

static void judge_as(const struct filter *filter, struct path_entry *entry, bool is_directory)
{
	AUTO_FREE char *from_top = xasprintf("%s%s", filter->prefix, entry->path);
	AUTO_FREE char *name = filter_fold(entry->name);
	const struct path_entry *parent = entry->parent;
	const bool named = ignore_matches(&filter->includes, entry->path, is_directory);

	entry->judged[is_directory] = true;
	entry->is_repository |= strcmp(name, ".git") == 0;
	entry->included |= named || parent->included;
	entry->leads_on |= is_directory && leads_to_include(filter, entry->path);
	entry->named |= named;
	if (named)
		return;
	entry->ignored |=
		parent->ignored ||
		(!parent->included && ignore_matches(&filter->local, from_top, is_directory));
	entry->secret |= parent->secret || ignore_matches(&filter->secrets, name, is_directory);
}

bool filter_judge(const struct filter *filter, struct path_entry *entry)
{
	const struct side *there = &entry->sides[THERE];

	for (const struct side *side = entry->sides; side <= there; side++)
		if (side->listed && !entry->judged[side_is_directory(side)])
			judge_as(filter, entry, side_is_directory(side));
	if (entry->holds_key && side_is_file(&entry->sides[HERE]) && !entry->named)
		entry->secret = true;
	if (there->listed && !entry->base.mode && !entry->included && !entry->leads_on)
		entry->hidden |=
			ignore_matches(&filter->guest, entry->path, side_is_directory(there));
	entry->is_beyond = filter_leaves_out(entry->parent);
	return filter_leaves_out(entry);
}

bool filter_leaves_out(const struct path_entry *entry)
{
	return entry->is_beyond || entry->is_repository || entry->hidden ||
	       ((entry->ignored || entry->secret) && !entry->leads_on);
}
