/*
 * trust.c - adds a CA to the system's bundle, for the programs that read that, and names the bundle
 * in variables, for those that bring their own. The files are real ones on the writable disk: a
 * mount over the bundle would break the package that maintains it.
 */
#include "trust.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "defaults.h"
#include "journal.h"
#include "lib/file.h"

#define BUNDLE_MAX (16 * MIB)
#define COMPLETE_AFTER_MS 3000
#define OWN_FILE "usr/local/share/ca-certificates/redoubt.crt"
#define LINKS_DIR "etc/ssl/certs"

/* Debian and Alpine; Fedora; SUSE; LibreSSL. An image that has none is given the first. */
static const char *const bundles[] = {
	"etc/ssl/certs/ca-certificates.crt",
	"etc/pki/tls/certs/ca-bundle.crt",
	"etc/ssl/ca-bundle.pem",
	"etc/ssl/cert.pem",
};

/* Where Fedora and SUSE look when they make their bundles again, as Debian does in OWN_FILE. */
static const char *const other_anchors[] = {
	"etc/pki/ca-trust/source/anchors/redoubt.crt",
	"etc/pki/trust/anchors/redoubt.crt",
};

static const char *const bundle_variables[] = {
	"SSL_CERT_FILE", /* OpenSSL, Go, Ruby, httpx, uv */
	"REQUESTS_CA_BUNDLE", /* requests, pip, conda */
	"CURL_CA_BUNDLE",     "GIT_SSL_CAINFO", "AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO",
};

static const char *const addition_variables[] = { "NODE_EXTRA_CA_CERTS", "DENO_CERT" };

static struct {
	int root_fd;
	const char *bundle; /* the first that the image has */
	char *certificates; /* NULL until there are some */
	bool is_complete;
	struct timer timer;
} trust;

static void make_parents(const char *path)
{
	for (const char *end = path; (end = strchr(end + 1, '/'));) {
		AUTO_FREE char *parent = xmemdup(path, (size_t)(end - path));

		mkdirat(trust.root_fd, parent, 0755);
	}
}

/* Root in the guest may have put anything there, and opening a FIFO must not stop the loop. */
static int open_regular(const char *path, int flags, struct error *err)
{
	AUTO_FD int fd =
		openat(trust.root_fd, path, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0644);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return fail_errno(err, "open /%s", path);
	if (!S_ISREG(status.st_mode))
		return fail(err, ERR_INVALID, "/%s is not a file", path);
	return take_fd(&fd);
}

static bool exists(const char *path)
{
	return faccessat(trust.root_fd, path, F_OK, 0) == 0;
}

void trust_open(int root_fd)
{
	struct error ignored;

	timer_stop(&trust.timer);
	free(trust.certificates);
	memset(&trust, 0, sizeof(trust));
	trust.root_fd = root_fd;
	for (size_t i = 0; i < ARRAY_LEN(bundles) && !trust.bundle; i++) {
		/* Opening it to write copies it from the image to the disk. */
		AUTO_FD int fd = open_regular(bundles[i], O_WRONLY, &ignored);

		trust.bundle = fd >= 0 ? bundles[i] : NULL;
	}
}

static bool is_in(const char *path)
{
	struct error ignored;
	AUTO_FD int fd = open_regular(path, O_RDONLY, &ignored);
	AUTO_BUF struct buf text = { 0 };

	return fd >= 0 && fd_read_all(fd, BUNDLE_MAX, &text, &ignored) == 0 &&
	       strstr((const char *)text.data, trust.certificates);
}

/* `how` is O_APPEND or O_TRUNC. */
static int put(const char *path, int how, struct error *err)
{
	AUTO_FREE char *text = xasprintf("%s%s", how == O_APPEND ? "\n" : "", trust.certificates);
	AUTO_FD int fd = open_regular(path, O_WRONLY | O_CREAT | how, err);

	if (fd < 0)
		return -1;
	return fd_write(fd, text, strlen(text)) < 0 ? fail_errno(err, "write /%s", path) : 0;
}

static int install(struct error *err)
{
	struct error ignored;

	if (!trust.bundle)
		trust.bundle = bundles[0];
	make_parents(trust.bundle);
	for (size_t i = 0; i < ARRAY_LEN(bundles); i++)
		if ((bundles[i] == trust.bundle || exists(bundles[i])) && !is_in(bundles[i]) &&
		    put(bundles[i], O_APPEND, err) < 0)
			return -1;
	for (size_t i = 0; i < ARRAY_LEN(other_anchors); i++)
		put(other_anchors[i], O_TRUNC, &ignored);
	make_parents(OWN_FILE);
	return put(OWN_FILE, O_TRUNC, err);
}

/* What a guest has done to its own disk must not keep it from starting or resuming. */
static void complete(struct timer *timer)
{
	struct error err;

	timer_stop(timer);
	trust.is_complete = install(&err) == 0;
	if (!trust.is_complete)
		journal_add(true, "The proxy's CA could not be installed: %s", err.text);
}

/* Gives whether they are new. */
static bool take(const char *certificates)
{
	if (!*certificates || (trust.certificates && strcmp(certificates, trust.certificates) == 0))
		return false;
	free(trust.certificates);
	trust.certificates = xstrdup(certificates);
	trust.is_complete = false;
	return true;
}

void trust_adopt(const char *certificates)
{
	struct error err;

	if (!take(certificates))
		return;
	if (trust.bundle && put(trust.bundle, O_APPEND, &err) == 0)
		timer_start(&trust.timer, COMPLETE_AFTER_MS, complete);
	else
		complete(&trust.timer);
}

int trust_serve(struct call *call, struct frame *request, struct error *err)
{
	const char *certificates = reader_text(&request->payload);

	if (request_check(request, err) < 0)
		return CALL_FAILED;
	take(certificates);
	if (trust.certificates && !trust.is_complete)
		complete(&trust.timer);
	defaults_publish();
	call_finish_ok(call);
	return CALL_NEXT;
}

static int withdraw_from(const char *path, struct error *err)
{
	AUTO_FD int fd = open_regular(path, O_RDWR, err);
	AUTO_BUF struct buf old = { 0 }, kept = { 0 };
	const char *text, *at;

	if (fd < 0 || fd_read_all(fd, BUNDLE_MAX, &old, err) < 0)
		return -1;
	for (text = (const char *)old.data; (at = strstr(text, trust.certificates));
	     text = at + strlen(trust.certificates)) {
		buf_add(&kept, text, (size_t)(at - text));
		/* The empty line that put() began with. */
		if (at > text && at[-1] == '\n' && (at == text + 1 || at[-2] == '\n'))
			kept.len--;
	}
	buf_add(&kept, text, old.len - (size_t)(text - (const char *)old.data));
	if (kept.len ? fd_write_at(fd, kept.data, kept.len, 0) < 0 ||
			       ftruncate(fd, (off_t)kept.len) < 0
		     : unlinkat(trust.root_fd, path, 0) < 0)
		return fail_errno(err, "take the proxy's CA out of /%s", path);
	return 0;
}

/* update-ca-certificates links to OWN_FILE by name, and to that link by its hash. */
static void withdraw_links(void)
{
	AUTO_FD int fd = openat(trust.root_fd, LINKS_DIR, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);

	if (!dir)
		return;
	for (const struct dirent *entry; (entry = readdir(dir));) {
		char target[sizeof(OWN_FILE) + 2] = "";

		if (readlinkat(fd, entry->d_name, target, sizeof(target) - 1) > 0 &&
		    (!strcmp(target, "/" OWN_FILE) || !strcmp(target, "redoubt.pem") ||
		     !strcmp(target, "ca-cert-redoubt.pem")))
			unlinkat(fd, entry->d_name, 0);
	}
	take_fd(&fd);
	closedir(dir);
}

int trust_withdraw(struct error *err)
{
	if (!trust.certificates)
		return 0;
	timer_stop(&trust.timer);
	trust.is_complete = false;
	for (size_t i = 0; i < ARRAY_LEN(bundles); i++)
		if (is_in(bundles[i]) && withdraw_from(bundles[i], err) < 0)
			return -1;
	for (size_t i = 0; i < ARRAY_LEN(other_anchors); i++)
		unlinkat(trust.root_fd, other_anchors[i], 0);
	unlinkat(trust.root_fd, OWN_FILE, 0);
	withdraw_links();
	return 0;
}

static void add_variables(struct buf *strings, const char *const *names, size_t count,
			  const char *path)
{
	for (size_t i = 0; i < count; i++) {
		buf_printf(strings, "%s=/%s", names[i], path);
		buf_u8(strings, '\0');
	}
}

void trust_add_variables(struct buf *strings)
{
	if (!trust.certificates)
		return;
	add_variables(strings, bundle_variables, ARRAY_LEN(bundle_variables), trust.bundle);
	add_variables(strings, addition_variables, ARRAY_LEN(addition_variables),
		      trust.is_complete ? OWN_FILE : trust.bundle);
}
