/*
 * workspace.c - opens the call, and then relays it unread: the client checks what the guest says.
 * Trusts: neither end.
 */
#include "workspace.h"

#include "lib/workspace_protocol.h"
#include "reply.h"
#include "tunnel.h"

static int on_opened(struct request *req, struct frame *frame, struct error *err)
{
	if (frame->type != FRAME_OK)
		return call_reject(frame, err);
	request_set_deadline(req, 0);
	req->on_frame = NULL;
	reply_header(req, "upgrade", WORKSPACE_UPGRADE);
	return tunnel_begin(req);
}

int workspace_begin(struct request *req, struct error *err)
{
	AUTO_BUF struct buf payload = { 0 };

	if (!req->upgrade || !pairs_has_word(&req->headers, "upgrade", WORKSPACE_UPGRADE))
		return fail_status(req, 426, err, ERR_INVALID,
				   "a workspace needs HTTP/1.1, Connection: Upgrade and "
				   "Upgrade: " WORKSPACE_UPGRADE);
	/* So a signed URL, which is the right to one file, opens no workspace. */
	if (request_query_only(req, (const char *const[]){ "username", NULL }, err) < 0)
		return -1;
	buf_text(&payload, req->user);
	buf_text(&payload, WORKSPACE_PATH);
	return request_call(req, FRAME_WORKSPACE, &payload, on_opened, err);
}
