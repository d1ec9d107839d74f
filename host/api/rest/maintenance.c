/*
 * maintenance.c - backups, the support bundle, the clock and the factory reset.
 * Trusts: nothing in a request. It relays a backup, and has no key to read one with.
 */
#include <openssl/crypto.h>

#include "handlers.h"
#include "lib/recovery.h"
#include "stream.h"
#include "text.h"

static int download(struct request *req, enum control_op op, struct error *err)
{
	const struct control_request message = request_message(req, op);

	if (request_query_only(req, (const char *const[]){ NULL }, err) < 0)
		return -1;
	return stream_ask_for_file(req, &message, err);
}

int maintenance_back_up(struct request *req, struct error *err)
{
	return download(req, OP_BACKUP, err);
}

int maintenance_support(struct request *req, struct error *err)
{
	return download(req, OP_SUPPORT, err);
}

static void wipe(struct buf *tail)
{
	OPENSSL_cleanse(tail->data, tail->len);
	buf_free(tail);
}

int maintenance_add_key(struct buf *tail, const char *name, const char *typed, struct error *err)
{
	struct recovery_key key;

	if (recovery_parse(typed, &key, err) < 0)
		return fail_wrap(err, "%s", name);
	buf_text(tail, key.digits);
	OPENSSL_cleanse(&key, sizeof(key));
	return 0;
}

int maintenance_restore(struct request *req, struct error *err)
{
	const struct control_request message = request_message(req, OP_RESTORE);
	const char *own = pairs_text(&req->headers, "x-recovery-key");
	const char *of_backup = pairs_get(&req->headers, "x-backup-key");
	__attribute__((cleanup(wipe))) struct buf tail = { 0 };

	if (request_query_only(req, (const char *const[]){ NULL }, err) < 0 ||
	    maintenance_add_key(&tail, "X-Recovery-Key", own, err) < 0 ||
	    maintenance_add_key(&tail, "X-Backup-Key", of_backup ? of_backup : own, err) < 0)
		return -1;
	return stream_ask_with_tail(req, &message, &tail, stream_receive, reply_no_content, err);
}

int maintenance_reset(struct request *req, struct error *err)
{
	const struct control_request message = request_message(req, OP_RESET);
	__attribute__((cleanup(wipe))) struct buf tail = { 0 };
	struct fields f = { err, false };
	const char *typed = field_text(&f, req->json, "recoveryKey");

	field_only(&f, req->json, (const char *const[]){ "recoveryKey", NULL });
	field_require(&f, req->json, "recoveryKey");
	if (f.bad || maintenance_add_key(&tail, "recoveryKey", typed, err) < 0)
		return -1;
	return request_ask(req, &message, &tail, reply_no_content);
}

int maintenance_set_clock(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_CLOCK_SET);
	struct fields f = { err, false };
	const char *time = field_text(&f, req->json, "time");

	field_only(&f, req->json, (const char *const[]){ "time", NULL });
	if (!text_to_time(time, &message.time_ms))
		field_fault(&f, "time must be as 2030-01-31T14:05:00Z, with its offset from UTC");
	return f.bad ? -1 : request_ask(req, &message, NULL, reply_no_content);
}
