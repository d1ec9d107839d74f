/*
 * tool.h - a tool that a model can call, and one call of it.
 *
 * A tool does its work by inner requests, so it can do nothing that its caller's key could not do
 * over REST. Like a handler it never waits: it names its next step and returns. If a step returns
 * -1, the model gets the error, after any content that the tool has added.
 */
#pragma once

#include "clip.h"
#include "inner.h"

#define TOOL_LEASE_S 300 /* how long a sandbox lives on, at least, after a call into it */
#define TOOL_TIMEOUT_MAX_S 3600
#define TOOL_IMAGE_MAX (3 * MIB) /* what model providers take, once it is base64 */

struct tool_call;
typedef int tool_step_fn(struct tool_call *call, struct error *err);
typedef int tool_reply_fn(struct tool_call *call, json_t *reply, struct error *err);

enum parameter_type { PARAMETER_TEXT, PARAMETER_NUMBER, PARAMETER_FLAG, PARAMETER_MAP };

/* The schema that a model sees, and the check of what it sends, both come from this. */
struct parameter {
	const char *name;
	enum parameter_type type;
	const char *description;
	bool required, may_be_empty;
	uint32_t min, max;
	const char *usual; /* the default, as JSON */
	const char *const *choices; /* ends with NULL */
};

/* An argument of this name becomes `call->req->sandbox`. */
#define SANDBOX_PARAMETER                                                               \
	{ "sandbox_id", PARAMETER_TEXT, "From create_sandbox, fork or list_sandboxes.", \
	  .required = true }
#define USER_PARAMETER            \
	{ "user", PARAMETER_TEXT, \
	  .description = "The account to act as, such as root. The default is the template's." }

enum { TOOL_READS = 1, TOOL_DESTROYS = 2, TOOL_IDEMPOTENT = 4, TOOL_OPEN_WORLD = 8 };

struct tool {
	const char *name, *title, *description;
	enum role needs;
	unsigned hints;
	const struct parameter *parameters; /* ends with one that has no name */
	tool_step_fn *begin;
};

extern const struct tool tool_create_sandbox, tool_list_sandboxes, tool_kill_sandbox;
extern const struct tool tool_list_templates, tool_run_command, tool_run_code;
extern const struct tool tool_read_file, tool_write_file, tool_list_files;
extern const struct tool tool_checkpoint, tool_list_checkpoints, tool_rollback, tool_fork;

struct tool_call {
	struct request *req; /* the client's */
	json_t *arguments; /* checked, with the defaults filled in */
	json_t *content, *structured; /* of the result */
	bool done, failed;

	tool_step_fn *step; /* whenever anything may have changed; at once, if it is new */
	struct inner *inner;
	struct timer timer;
	bool is_late; /* the time for `inner` has run out */
	char access_token[TOKEN_SIZE];

	/* The tool's. */
	struct buf held; /* of the inner reply, by tool_hold() */
	struct clip out, errors;
	uint64_t count;
	void (*on_close)(struct tool_call *call);

	tool_reply_fn *on_reply;
	tool_step_fn *on_entered;
};

/* schema.c */
json_t *schema_describe(const struct tool *tool);
/* Gives a new object, or NULL. `given` may be NULL. */
json_t *schema_check(const struct tool *tool, json_t *given, struct error *err);

/* For mcp.c. Advance gives the result once there is one. A zeroed call is closed. */
void tool_open(struct tool_call *call, struct request *req, const struct tool *tool,
	       json_t *arguments);
json_t *tool_advance(struct tool_call *call);
void tool_close(struct tool_call *call);

/* Arguments. These give "", 0 and NULL for one that is absent. */
const char *tool_text(const struct tool_call *call, const char *name);
uint64_t tool_number(const struct tool_call *call, const char *name);
json_t *tool_value(const struct tool_call *call, const char *name);

/* Calls the control plane with the caller's key. Releases `body`, which may be NULL. */
int tool_ask(struct tool_call *call, const char *method, const char *target, json_t *body,
	     tool_reply_fn *on_reply);
/* Gets the right to the sandbox, resumes it, and keeps it for `busy_s` and a lease more. */
int tool_enter(struct tool_call *call, uint64_t busy_s, tool_step_fn *then);
/* After that: replaces `call->inner` with an unsent request to a port, which has `timeout_s`. */
struct pairs *tool_open_port(struct tool_call *call, uint16_t port, const char *method,
			     const char *target, uint64_t timeout_s);
/* Sends `call->inner`, with JSON that it releases. */
void tool_send_json(struct tool_call *call, json_t *body);
/* Names the `user` argument in an RPC's headers. */
void tool_add_user(const struct tool_call *call, struct pairs *headers);

/* 1 once the inner reply has begun well, 0 until then, and -1 with its message if it is an error.
 */
int tool_await(struct tool_call *call, struct error *err);
/* Moves what has come of the inner reply to `held`, and counts it against the peer. */
int tool_hold(struct tool_call *call, struct error *err);
/* 1 if the inner reply has ended whole, 0 if it goes on, and -1 if it broke off or is late. */
int tool_has_ended(const struct tool_call *call, struct error *err);
/* A step that hands the whole inner reply, as JSON, to `on_reply`. */
tool_step_fn tool_collect;

/* command_tool.c: after tool_enter(), the rest of the call. `word`, if not NULL, is Bash's $0. */
int tool_run_script(struct tool_call *call, const char *script, const char *word);

/* Add to the result. */
PRINTF(2) void tool_say(struct tool_call *call, const char *fmt, ...);
/* Adds nothing for an empty clip. */
void tool_say_clip(struct tool_call *call, const char *heading, const struct clip *clip);
void tool_show_image(struct tool_call *call, const char *type, const void *bytes, size_t len);
/* These end the call. The second releases `object`, which is the result as data and as text. */
int tool_end(struct tool_call *call);
int tool_end_with(struct tool_call *call, json_t *object);
