/*
 * builds.c - making, starting and cancelling a build, and taking in the files that it copies.
 * Trusts: the supervisor's answers, and nothing in a request.
 */
#include <string.h>
#include <strings.h>

#include "stream.h"
#include "templates.h"
#include "text.h"

#define USUAL_DISK_MIB 8192 /* asking for a minimum never gives less */
#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:[]"

static uint32_t read_size(struct fields *f, json_t *body, const char *name)
{
	const uint64_t size = field_number(f, body, name, UINT32_MAX, 0);

	if (!size && field_get(body, name))
		field_fault(f, "%s must be at least 1", name);
	return (uint32_t)size;
}

/* What a build installs is in its image, so the whole of a sandbox's own disk starts free. */
static uint32_t read_disk(struct fields *f, json_t *body)
{
	const uint32_t exact = read_size(f, body, "diskSizeMB");
	const uint32_t least = (uint32_t)field_number(f, body, "minFreeDiskMb", UINT32_MAX, 0);

	if (exact && exact < least)
		field_fault(f, "diskSizeMB is less than minFreeDiskMb");
	return exact || !least ? exact : MAX(least, USUAL_DISK_MIB);
}

static int on_created(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	struct reader tail = buf_reader(&answer->tail);
	json_t *out = templates_describe_build(&answer->reply.template, &tail);
	json_t *name = json_object_get(out, "name");

	json_object_update_new(
		out, json_pack("{sb s[O] s[O]}", "public", false, "names", name, "aliases", name));
	return reply_json(req, 202, out);
}

int builds_create(struct request *req, struct error *err)
{
	static const char *const names[] = {
		"name",	      "alias",	       "tags",	      "cpuCount",    "memoryMB",
		"diskSizeMB", "minFreeDiskMb", "maxCpuCount", "maxMemoryMB", NULL,
	};
	struct control_request message = request_message(req, OP_BUILD_CREATE);
	json_t *body = req->json;
	const char *name = !field_get(body, "name") && field_get(body, "alias") ? "alias" : "name";
	AUTO_BUF struct buf tail = { 0 };
	struct fields f = { err, false };

	field_only(&f, body, names);
	field_require(&f, body, name);
	FIELD_COPY(&f, body, name, message.template.name);
	templates_read_tags(&f, body, &tail);
	message.template.vcpus = read_size(&f, body, "cpuCount");
	message.template.memory_mib = read_size(&f, body, "memoryMB");
	message.template.disk_mib = read_disk(&f, body);
	if (field_get(body, "maxCpuCount") || field_get(body, "maxMemoryMB"))
		field_fault(&f, "the options maxCpuCount and maxMemoryMB are not supported: "
				"a sandbox has its template's size");
	return f.bad ? -1 : request_ask(req, &message, &tail, on_created);
}

static int on_started(struct request *req, UNUSED const struct answer *answer,
		      UNUSED struct error *err)
{
	return reply_json(req, 202, json_object());
}

int builds_start(struct request *req, struct error *err)
{
	AUTO_BUF struct buf tail = { 0 };
	struct control_request message;

	if (templates_message(req, OP_BUILD_START, &message, err) < 0 ||
	    build_request_read(req->json, &tail, err) < 0)
		return -1;
	return request_ask(req, &message, &tail, on_started);
}

int builds_cancel(struct request *req, struct error *err)
{
	struct control_request message;

	if (templates_message(req, OP_BUILD_CANCEL, &message, err) < 0)
		return -1;
	return request_ask(req, &message, NULL, reply_no_content);
}

/* The URL is for whoever asked, so it names the appliance as they did. */
static int on_upload_begun(struct request *req, const struct answer *answer,
			   UNUSED struct error *err)
{
	const bool is_secure =
		req->secure || pairs_has_word(&req->headers, "x-forwarded-proto", "https");
	AUTO_FREE char *url =
		xasprintf("%s://%s" UPLOADS_PATH "?token=%s", is_secure ? "https" : "http",
			  pairs_text(&req->headers, "host"), answer->reply.upload.token);

	return reply_json(req, 201,
			  json_pack("{sb so}", "present", answer->reply.upload.present, "url",
				    json_of_text(url)));
}

int builds_begin_upload(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_UPLOAD_BEGIN);
	const char *host = pairs_text(&req->headers, "host");

	if (!*host || host[strspn(host, HOST_CHARACTERS)])
		return fail(err, ERR_INVALID, "Host must be a host name, with an optional port");
	if (!TEXT_COPY(message.upload.template, req->params[0]))
		return fail(err, ERR_NOT_FOUND, "template \"%.64s...\" does not exist",
			    req->params[0]);
	if (!build_request_is_hash(req->params[1]))
		return fail(err, ERR_INVALID,
			    "the files' hash must be 1 to %d letters, digits, - or _",
			    UPLOAD_HASH_SIZE - 1);
	TEXT_COPY(message.upload.hash, req->params[1]);
	return request_ask(req, &message, NULL, on_upload_begun);
}

int builds_upload(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_UPLOAD_PUT);
	const char *length = pairs_get(&req->headers, "content-length");
	const char *coding = pairs_get(&req->headers, "content-encoding");

	if (!TEXT_COPY(message.upload.token, pairs_text(&req->query, "token")) ||
	    !*message.upload.token)
		return fail(err, ERR_UNAUTHENTICATED, "the URL's token is missing or too long");
	if (!length)
		return fail_status(req, 411, err, ERR_INVALID, "an upload needs a Content-Length");
	if (!text_to_number(length, strlen(length), UPLOAD_MAX_MIB * MIB, &message.upload.len))
		return fail_status(req, 413, err, ERR_INVALID,
				   "the upload is over the limit of %d MiB", UPLOAD_MAX_MIB);
	if (coding && strcasecmp(coding, "identity") != 0)
		return fail_status(
			req, 415, err, ERR_INVALID,
			"an upload is a tar, plain or gzipped, with no Content-Encoding");
	return stream_ask(req, &message, stream_receive, reply_no_content, err);
}
