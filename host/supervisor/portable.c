/*
 * portable.c - taking credentials out of a snapshot's settings.
 * Runs in: supervisor. Trusts: nothing in them.
 */
#include "portable.h"

#include <string.h>

int portable_env(struct reader env, struct buf *out, struct error *err)
{
	struct text_list list = reader_list(&env);
	AUTO_BUF struct buf kept = { 0 };
	uint32_t count = 0;
	size_t len;

	for (uint32_t i = 0; i < list.count; i++) {
		const char *entry = reader_text(&list.items);

		env.bad |= *entry == '=' || !strchr(entry, '=');
		if (policy_find_placeholder(entry, &len))
			continue;
		buf_text(&kept, entry);
		count++;
	}
	if (!reader_done(&env))
		return fail(err, ERR_INVALID, "its variables are malformed");
	buf_list(out, (struct text_list){ count, buf_reader(&kept) });
	return 0;
}

/* It copies what may go, so a field that is added to a policy stays behind. */
void portable_network(const struct policy *request, struct buf *out)
{
	AUTO_FREE struct policy *kept = xcalloc(1, sizeof(*kept));

	kept->offline = request->offline || request->proxy.kind != POLICY_PROXY_NONE;
	kept->allow_count = request->proxy.kind == POLICY_PROXY_NONE ? request->allow_count : 0;
	kept->deny_count = request->deny_count;
	memcpy(kept->allow, request->allow, sizeof(kept->allow));
	memcpy(kept->deny, request->deny, sizeof(kept->deny));
	kept->bytes_per_s = request->bytes_per_s;
	kept->flows = request->flows;
	policy_encode(kept, out);
}
