/*
 * cluster_protocol.c - frames and steps.
 * Runs in: supervisor, cluster. Trusts: no length.
 */
#include "lib/cluster_protocol.h"

#include <errno.h>
#include <string.h>

#include "lib/file.h"

struct PACKED frame_head {
	uint32_t len;
	uint8_t is_error;
};

void step_add(struct buf *steps, struct step step)
{
	buf_u8(steps, (uint8_t)step.type);
	buf_text(steps, step.key);
	buf_u64(steps, step.revision);
	buf_u32(steps, (uint32_t)step.value.left);
	buf_add(steps, step.value.at, step.value.left);
}

bool step_next(struct reader *steps, struct step *step)
{
	size_t len;

	if (!steps->left)
		return false;
	step->type = reader_u8(steps);
	step->key = reader_text(steps);
	step->revision = reader_u64(steps);
	len = reader_u32(steps);
	step->value = reader_part(steps, len);
	steps->bad |= strlen(step->key) >= CLUSTER_KEY_SIZE;
	return !steps->bad;
}

static int fail_stream(struct error *err)
{
	return fail(err, ERR_UNAVAILABLE, "this node's cluster program %s",
		    errno == EAGAIN ? "gave no answer in time" : "has ended");
}

static int send_frame(int fd, bool is_error, struct reader content)
{
	const struct frame_head head = { (uint32_t)content.left, is_error };

	return fd_write(fd, &head, sizeof(head)) < 0 ? -1 : fd_write(fd, content.at, content.left);
}

int cluster_send(int fd, struct reader content, struct error *err)
{
	return send_frame(fd, false, content) < 0 ? fail_stream(err) : 0;
}

void cluster_send_error(int fd, const struct error *failure)
{
	send_frame(fd, true, reader_of(failure, sizeof(*failure)));
}

int cluster_receive(int fd, struct buf *content, struct error *err)
{
	struct frame_head head;

	buf_free(content);
	if (fd_read(fd, &head, sizeof(head)) < 0)
		return fail_stream(err);
	if (head.len > CLUSTER_FRAME_MAX || (head.is_error && head.len != sizeof(*err)))
		return fail(err, ERR_INTERNAL, "a frame of the cluster program is malformed");
	if (fd_read(fd, head.is_error ? (void *)err : buf_reserve(content, head.len + 1UL),
		    head.len) < 0)
		return fail_stream(err);
	if (head.is_error) {
		error_sanitize(err);
		return -1;
	}
	content->len = head.len;
	return 0;
}
