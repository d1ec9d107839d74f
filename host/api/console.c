/*
 * console.c - serves the console from memory, under a policy that lets a page run only its own
 * scripts and reach only this appliance.
 * Trusts: the system image.
 */
#include "console.h"

#include <openssl/rand.h>

#include "bounds.h"
#include "bytes.h"
#include "identity.h"
#include "lib/file.h"
#include "reply.h"
#include "text.h"

#define ROOT "/console/"
#define PACK_MAX (16 * MIB)
#define NONCE_MARK "{nonce}"

/*
 * The terminal and the editor make style sheets, which get the nonce, and colour text by style
 * attributes. With no trusted type, no string can become markup.
 */
#define PAGE_POLICY                                                                         \
	"default-src 'none'; script-src 'self'; style-src 'self' 'nonce-%s'; "              \
	"style-src-attr 'unsafe-inline'; img-src 'self' data:; connect-src 'self'; "        \
	"frame-src 'self'%s; frame-ancestors 'none'; base-uri 'none'; form-action 'none'; " \
	"require-trusted-types-for 'script'; trusted-types 'none'"
/* The frame that shows a guest's markup has no origin and no network, and runs none of it. */
#define FRAME_POLICY                                                                         \
	"sandbox allow-scripts; default-src 'none'; script-src 'nonce-%s'; "                 \
	"style-src 'unsafe-inline'; img-src data:; font-src data:; frame-ancestors 'self'; " \
	"base-uri 'none'; form-action 'none'"

struct file {
	const char *path, *type;
	struct reader plain, packed;
};

static struct buf pack;

static struct reader read_content(struct reader *r)
{
	const uint32_t len = reader_u32(r);

	return reader_part(r, len);
}

static bool next_file(struct reader *r, struct file *file)
{
	if (!r->left)
		return false;
	file->path = reader_text(r);
	file->type = reader_text(r);
	file->plain = read_content(r);
	file->packed = read_content(r);
	return !r->bad;
}

int console_load(int fd, struct error *err)
{
	struct reader r;
	struct file file;

	if (fd_read_all(fd, PACK_MAX, &pack, err) < 0)
		return -1;
	for (r = buf_reader(&pack); next_file(&r, &file);)
		;
	return reader_done(&r) ? 0 : fail(err, ERR_INVALID, "its files are cut short");
}

static bool find(const char *path, struct file *file)
{
	for (struct reader r = buf_reader(&pack); next_file(&r, file);)
		if (strcmp(file->path, path) == 0)
			return true;
	return false;
}

static int send_some(struct request *req, UNUSED struct error *err)
{
	struct reader *rest = req->state;

	while (rest->left && reply_has_room(req)) {
		const size_t len = MIN(rest->left, WINDOW);

		buf_add(&req->reply.body, reader_take(rest, len), len);
		/* A slow link has as long as it needs, but a client that takes nothing does not. */
		request_set_deadline(req, CONTROL_TIMEOUT_MS);
	}
	return rest->left ? 0 : reply_end(req);
}

/* Its name has a hash of its content. */
static int send_asset(struct request *req, const struct file *file)
{
	const bool packed = pairs_has_word(&req->headers, "accept-encoding", "gzip");
	struct reader *rest = request_state_new(req, sizeof(*rest), NULL);

	*rest = packed ? file->packed : file->plain;
	if (packed)
		reply_header(req, "content-encoding", "gzip");
	reply_header(req, "vary", "accept-encoding");
	reply_header(req, "cache-control", "public, max-age=31536000, immutable");
	req->reply.length = (int64_t)rest->left;
	reply_begin(req, 200, file->type);
	req->step = send_some;
	return reply_has_body(req) ? 0 : reply_end(req);
}

static char *page_policy(const char *nonce)
{
	const char *domain = identity_get()->domain;
	AUTO_FREE char *ports =
		*domain ? xasprintf(" https://*.%.*s:*", (int)strcspn(domain, ":"), domain) : NULL;

	return xasprintf(PAGE_POLICY, nonce, ports ? ports : "");
}

static void add_with_nonce(struct buf *out, struct reader page, const char *nonce)
{
	const uint8_t *mark;

	while ((mark = memmem(page.at, page.left, NONCE_MARK, strlen(NONCE_MARK)))) {
		const size_t len = (size_t)(mark - page.at);

		buf_add(out, reader_take(&page, len + strlen(NONCE_MARK)), len);
		bytes_add_text(out, nonce);
	}
	buf_add(out, page.at, page.left);
}

static int send_page(struct request *req, const struct file *file, struct error *err)
{
	AUTO_BUF struct buf nonce = { 0 };
	AUTO_FREE char *policy = NULL;
	uint8_t random[18];

	if (RAND_bytes(random, sizeof(random)) != 1)
		return fail(err, ERR_INTERNAL, "there are no random bytes");
	text_add_base64(&nonce, random, sizeof(random));
	policy = strcmp(file->path, "frame.html") == 0
			 ? xasprintf(FRAME_POLICY, bytes_as_text(&nonce))
			 : page_policy(bytes_as_text(&nonce));
	reply_header(req, "content-security-policy", policy);
	reply_header(req, "cross-origin-opener-policy", "same-origin");
	reply_header(req, "referrer-policy", "same-origin");
	reply_header(req, "cache-control", "no-store");
	reply_begin(req, 200, file->type);
	add_with_nonce(&req->reply.body, file->plain, bytes_as_text(&nonce));
	return reply_end(req);
}

int console_serve(struct request *req, struct error *err)
{
	const char *rest = text_after((const char *)req->target.data, ROOT);
	AUTO_FREE char *path = rest ? xmemdup(rest, strcspn(rest, "?")) : NULL;
	struct file file;

	if (!rest)
		return console_redirect(req, err);
	if (!req->secure)
		return fail(err, ERR_FORBIDDEN, "the console is served only over HTTPS");
	if (!find(*path ? path : "index.html", &file))
		return fail(err, ERR_NOT_FOUND, "the console has no file %.128s", path);
	reply_header(req, "x-content-type-options", "nosniff");
	return text_is_media_type(file.type, "text/html") ? send_page(req, &file, err)
							  : send_asset(req, &file);
}

int console_redirect(struct request *req, UNUSED struct error *err)
{
	reply_header(req, "location", ROOT);
	reply_begin(req, 302, NULL);
	return reply_end(req);
}
