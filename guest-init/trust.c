/*
 * trust.c - adds a CA to the system's bundle, for the programs that read that, and names the bundle
 * in variables, for those that bring their own. The files are real ones on the writable disk: a
 * mount over the bundle would break the package that maintains it.
 */
#include "trust.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "journal.h"
#include "lib/file.h"

#define BUNDLE_MAX (16 * MIB)
#define OWN_FILE "usr/local/share/ca-certificates/redoubt.crt"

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

static const char *main_bundle; /* NULL until a CA is installed */

static void make_parents(int root_fd, const char *path)
{
	for (const char *end = path; (end = strchr(end + 1, '/'));) {
		AUTO_FREE char *parent = xmemdup(path, (size_t)(end - path));

		mkdirat(root_fd, parent, 0755);
	}
}

/* Root in the guest may have put anything there, and opening a FIFO must not stop the loop. */
static int open_regular(int root_fd, const char *path, int flags, struct error *err)
{
	AUTO_FD int fd = openat(root_fd, path, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0644);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return fail_errno(err, "open /%s", path);
	if (!S_ISREG(status.st_mode))
		return fail(err, ERR_INVALID, "/%s is not a file", path);
	return take_fd(&fd);
}

static bool holds(int root_fd, const char *path, const char *certificate)
{
	struct error ignored;
	AUTO_FD int fd = open_regular(root_fd, path, O_RDONLY, &ignored);
	AUTO_BUF struct buf text = { 0 };

	return fd >= 0 && fd_read_all(fd, BUNDLE_MAX, &text, &ignored) == 0 &&
	       strstr((const char *)text.data, certificate);
}

/* `how` is O_APPEND or O_TRUNC. */
static int put(int root_fd, const char *path, int how, const char *certificate, struct error *err)
{
	AUTO_FREE char *text = xasprintf("%s%s", how == O_APPEND ? "\n" : "", certificate);
	AUTO_FD int fd = -1;

	if (holds(root_fd, path, certificate))
		return 0;
	fd = open_regular(root_fd, path, O_WRONLY | O_CREAT | how, err);
	if (fd < 0)
		return -1;
	return fd_write(fd, text, strlen(text)) < 0 ? fail_errno(err, "write /%s", path) : 0;
}

int trust_install(int root_fd, const char *certificate, struct error *err)
{
	const char *first = NULL;
	struct error ignored;

	make_parents(root_fd, OWN_FILE);
	if (put(root_fd, OWN_FILE, O_TRUNC, certificate, err) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_LEN(other_anchors); i++)
		put(root_fd, other_anchors[i], O_TRUNC, certificate, &ignored);
	for (size_t i = 0; i < ARRAY_LEN(bundles); i++) {
		if (faccessat(root_fd, bundles[i], F_OK, 0) < 0)
			continue;
		if (put(root_fd, bundles[i], O_APPEND, certificate, err) < 0)
			return -1;
		first = first ? first : bundles[i];
	}
	if (!first) {
		first = bundles[0];
		make_parents(root_fd, first);
		if (put(root_fd, first, O_APPEND, certificate, err) < 0)
			return -1;
	}
	main_bundle = first;
	return 0;
}

/* What a guest has done to its own disk must not keep it from starting or resuming. */
void trust_adopt(const char *certificates)
{
	AUTO_FD int root_fd = *certificates ? open("/", O_PATH | O_CLOEXEC) : -1;
	struct error err;

	if (*certificates && trust_install(root_fd, certificates, &err) < 0)
		journal_add(true, "The proxy's CA could not be installed: %s", err.text);
}

int trust_serve(struct call *call, struct frame *request, struct error *err)
{
	const char *certificates = reader_text(&request->payload);

	if (request_check(request, err) < 0)
		return CALL_FAILED;
	trust_adopt(certificates);
	call_finish_ok(call);
	return CALL_NEXT;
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
	if (!main_bundle)
		return;
	add_variables(strings, bundle_variables, ARRAY_LEN(bundle_variables), main_bundle);
	add_variables(strings, addition_variables, ARRAY_LEN(addition_variables), OWN_FILE);
}
