/*
 * invitation_fuzz.c - what `cluster join` hands to the supervisor. One that is accepted has CAs
 * that can issue, URLs with no path and periods that are not 0, and is written back as it was.
 *
 *   P  payload    more of it
 *   C             a sound CA's certificate and key, as two texts
 */
#include "lib/test.h"

#include "common/args.h"
#include "common/target.h"
#include "node/charter.h"

static struct node_ca sound;
static struct buf invitation;

static void setup(void)
{
	assert_ok(pki_make_node_ca(&sound, &err));
}

static void step(uint8_t op, struct reader args)
{
	if (op == 'P')
		args_add_payload(args, &invitation);
	if (op != 'C')
		return;
	buf_text(&invitation, sound.certificate);
	buf_text(&invitation, sound.key);
}

static void check(const struct charter *charter, const struct node_ca *ca)
{
	AUTO_CREDENTIAL struct credential own = { 0 };
	AUTO_BUF struct buf encoded = { 0 };
	struct charter again;

	assert_ok(pki_issue_node(ca, "node", "198.51.100.1", &own, &err));
	assert_true(charter_lease_s(charter) && charter->periods.stale_s &&
		    charter->periods.sweep_s);
	assert_null(strpbrk(strstr(charter->settings[SETTING_S3_URL], "//") + 2, "/?#@ \r\n"));
	assert_null(strpbrk(charter->settings[SETTING_S3_BUCKET], "/?#@ \r\n"));
	charter_encode(charter, &encoded);
	assert_ok(charter_read(buf_reader(&encoded), &again, &err));
	assert_string_equal(again.seeds, charter->seeds);
	assert_memory_equal(again.object_key, charter->object_key, OBJECT_KEY_LEN);
}

static void end(void)
{
	struct reader r = buf_reader(&invitation);
	struct charter charter;
	struct node_ca ca;

	if (charter_accept(&r, &ca, &err) == 0) {
		assert_ok(charter_read(r, &charter, &err));
		check(&charter, &ca);
	}
	buf_free(&invitation);
}

const struct target target = { setup, .step = step, .end = end };
