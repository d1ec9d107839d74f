/*
 * probe.c - recognising a helper's command, and asking the guest the same question.
 * Runs in: builder. Trusts: nothing in a request, and no byte from the guest.
 */
#include "probe.h"

#include <llhttp.h>
#include <string.h>

#include "expand.h"
#include "guest.h"
#include "stream.h"
#include "words.h"

#define HTTP_PREFIX "http://"
#define HTTP_PORT 80
#define HTTP_PATIENCE_MS 30000
#define HTTP_HEAD_MAX (64 * KIB)
#define HTTP_FINAL_STATUS 200 /* and above */
#define CURL_PREFIX "curl -s -o /dev/null -w \"%{http_code}\" "
#define CURL_FILTER " | grep -q "

/* The one word that `line` has between these two, to be freed; or NULL. */
static char *word_between(const char *line, const char *before, const char *after)
{
	const size_t len = strlen(line), outer_len = strlen(before) + strlen(after);
	AUTO_FREE char *middle = NULL;
	AUTO_JSON json_t *words = NULL;

	if (len <= outer_len || strncmp(line, before, strlen(before)) != 0 ||
	    strcmp(line + len - strlen(after), after) != 0)
		return NULL;
	middle = xmemdup(line + strlen(before), len - outer_len);
	words = words_split(middle);
	return json_array_size(words) == 1 ? xstrdup(words_at(words, 0)) : NULL;
}

/* Gives 0 for what is not a number from 1 to 65535. */
static uint32_t number_of(const char *text, size_t len)
{
	const unsigned long number = strtoul(text, NULL, 10);

	return len && strspn(text, "0123456789") == len && number <= UINT16_MAX ? (uint32_t)number
										: 0;
}

static uint32_t number_between(const char *line, const char *before, const char *after)
{
	AUTO_FREE char *word = word_between(line, before, after);

	return word ? number_of(word, strlen(word)) : 0;
}

/* Gives 0 unless the host is the guest's own, and curl would send the rest as it is. */
static uint32_t port_of_url(const char *rest)
{
	const size_t host_len = strcspn(rest, ":/"), len = strcspn(rest, "/");
	AUTO_FREE char *host = xmemdup(rest, host_len);

	for (const char *at = rest; *at; at++)
		if (*at <= ' ' || *at > '~' || strchr("#[]{}", *at))
			return 0;
	if (strcmp(host, "localhost") != 0 && strcmp(host, "127.0.0.1") != 0 &&
	    strcmp(host, "0.0.0.0") != 0)
		return 0;
	return len == host_len ? HTTP_PORT : number_of(rest + host_len + 1, len - host_len - 1);
}

static bool parse_url(struct probe *probe, const char *line)
{
	const char *filter = strstr(line, CURL_FILTER);
	AUTO_FREE char *url = filter ? word_between(line, CURL_PREFIX, filter) : NULL;

	if (!url || strncmp(url, HTTP_PREFIX, strlen(HTTP_PREFIX)) != 0)
		return false;
	probe->subject = xstrdup(url + strlen(HTTP_PREFIX));
	probe->number = port_of_url(probe->subject);
	probe->status = number_between(filter, CURL_FILTER, "");
	return probe->number && probe->status >= HTTP_FINAL_STATUS;
}

struct probe probe_parse(const char *line)
{
	struct probe probe = { PROBE_COMMAND };

	if ((probe.number = number_between(line, "[ -n \"$(ss -Htuln sport = :", ")\" ]")) ||
	    (probe.number = number_between(line, "ss -tuln | grep :", ""))) /* of older SDKs */
		probe.kind = PROBE_PORT;
	else if ((probe.number = number_between(line, "sleep ", "")))
		probe.kind = PROBE_SLEEP;
	else if ((probe.subject = word_between(line, "pgrep ", " > /dev/null")))
		probe.kind = PROBE_PROCESS;
	else if ((probe.subject = word_between(line, "[ -f ", " ]")))
		probe.kind = PROBE_FILE;
	else if (parse_url(&probe, line))
		probe.kind = PROBE_URL;
	return probe;
}

void probe_free(struct probe *probe)
{
	free(probe->subject);
	probe->subject = NULL;
}

static int try_file(const struct probe *probe, int gate, const char *workdir, struct error *err)
{
	AUTO_FREE char *path = expand_path(workdir, probe->subject);
	const int mode = guest_find(gate, path, err);

	if (mode < 0 || S_ISREG((mode_t)mode))
		return MIN(mode, 0);
	return fail(err, ERR_UNAVAILABLE, "there is no file %s", path);
}

static int on_head(llhttp_t *parser)
{
	return parser->status_code < HTTP_FINAL_STATUS ? 0 : HPE_PAUSED;
}

/* Gives 0 if no answer comes. */
static uint32_t read_status(struct stream *stream)
{
	static const llhttp_settings_t settings = { .on_headers_complete = on_head };
	struct error ignored;
	size_t parsed = 0;
	llhttp_t parser;

	llhttp_init(&parser, HTTP_RESPONSE, &settings);
	llhttp_set_lenient_optional_cr_before_lf(&parser, 1); /* as curl is, to a script's answer */
	while (parsed < HTTP_HEAD_MAX && stream_fill(stream, HTTP_PATIENCE_MS, &ignored) > 0) {
		const llhttp_errno_t result = llhttp_execute(
			&parser, (const char *)stream->in.data + parsed, stream->in.len - parsed);

		if (result != HPE_OK)
			return result == HPE_PAUSED ? parser.status_code : 0;
		parsed = stream->in.len;
	}
	return 0;
}

static int try_url(const struct probe *probe, int gate, struct error *err)
{
	AUTO_STREAM struct stream stream = STREAM_CLOSED;
	const size_t begun = frame_begin(&stream.out, FRAME_DIAL);
	const char *path = strchrnul(probe->subject, '/');
	struct frame connected;
	uint32_t status;

	buf_u16(&stream.out, (uint16_t)probe->number);
	frame_end(&stream.out, begun);
	if (stream_open(&stream, gate, err) < 0 ||
	    stream_expect(&stream, FRAME_OK, &connected, err) < 0)
		return -1;
	buf_printf(&stream.out, "GET %s HTTP/1.1\r\nHost: %.*s\r\nConnection: close\r\n\r\n",
		   *path ? path : "/", (int)(path - probe->subject), probe->subject);
	status = stream_flush(&stream, err) < 0 ? 0 : read_status(&stream);
	if (!status)
		return fail(err, ERR_UNAVAILABLE, "port %u gives no answer in HTTP", probe->number);
	if (status != probe->status)
		return fail(err, ERR_UNAVAILABLE, "the URL gives status %u", status);
	return 0;
}

int probe_try(const struct probe *probe, int gate, const char *workdir, struct error *err)
{
	AUTO_BUF struct buf request = { 0 };

	switch (probe->kind) {
	case PROBE_PORT:
		buf_u16(&request, (uint16_t)probe->number);
		return stream_call(gate, FRAME_FIND_PORT, &request, err);
	case PROBE_PROCESS:
		buf_text(&request, probe->subject);
		return stream_call(gate, FRAME_FIND_PROCESS, &request, err);
	case PROBE_FILE:
		return try_file(probe, gate, workdir, err);
	default:
		return try_url(probe, gate, err);
	}
}
