#include "lib/provider_entry.h"

#include "lib/control_protocol.h"
#include "lib/test.h"

#define TEST(name) static void name(UNUSED void **state)

static const struct provider_entry sound = { "Site",   "https://id.test/realm",
					     "us",     "",
					     "",       "profile openid",
					     "groups", 60,
					     1,	       { { "staff", "default", ROLE_MEMBER } } };

static int check(const struct provider_entry *entry)
{
	AUTO_BUF struct buf bytes = { 0 };
	struct provider_entry copy;
	struct reader r;

	provider_entry_encode(entry, &bytes);
	r = buf_reader(&bytes);
	return provider_entry_read(&r, &copy, &err);
}

#define assert_refused(member, value, words)                     \
	do {                                                     \
		struct provider_entry entry = sound;             \
		entry.member = value;                            \
		assert_fails(check(&entry), ERR_INVALID, words); \
	} while (0)

TEST(each_setting_that_is_wrong_is_named)
{
	assert_ok(check(&sound));
	assert_refused(label, "", "label");
	assert_refused(issuer, "https://id.test/?a", "query");
	assert_refused(client_id, "a\nb", "clientID holds a control");
	assert_refused(client_secret, "a\r", "clientSecret");
	assert_refused(scopes, "openids", "include openid");
	assert_refused(scopes, "openid  a", "a scope");
	assert_refused(groups_claim, "", "groupsClaim");
	assert_refused(lifetime_s, 0, "lifetimeSeconds");
	assert_refused(lifetime_s, 7 * 86400 + 1, "lifetimeSeconds");
	assert_refused(mappings[0].group, "", "mapping 1: group");
	assert_refused(mappings[0].role, ROLE_ADMINISTRATOR + 1, "mapping 1: there is no role");
}

TEST(a_url_is_served_only_at_its_own_host_and_port)
{
	static const char *const unsound[] = {
		"http://id.test",      "javascript://id.test",	   "https://",
		"https://a@id.test",   "https://id.test#a",	   "https://id.test\\@b.test",
		"https://id.test/a b", "https://id.test/\xc3\xa9", "https://id.test:0",
	};
	char authority[AUTHORITY_SIZE];

	for (size_t i = 0; i < ARRAY_LEN(unsound); i++)
		assert_false(provider_entry_authority(unsound[i], authority));
	assert_true(provider_entry_serves("https://ID.test?a=/", "id.test", 443));
	assert_true(provider_entry_serves("https://10.0.0.1:8443/a", "10.0.0.1", 8443));
	assert_false(provider_entry_serves("https://id.test:8443", "id.test", 443));
	assert_false(provider_entry_serves("https://id.test.b.test", "id.test", 443));
	assert_false(provider_entry_serves("", "", 443));
}

/* The last `len` characters of one long text. */
static const char *filler(size_t len)
{
	static char text[32 * KIB];

	memset(text, 'a', sizeof(text) - 1);
	return text + sizeof(text) - 1 - len;
}

TEST(the_largest_entry_fits_in_a_message)
{
	AUTO_FREE char *issuer = xasprintf("https://id.test/%s", filler(PROVIDER_URL_MAX - 16));
	AUTO_FREE char *scopes = xasprintf("openid %s", filler(PROVIDER_URL_MAX - 7));
	struct provider_entry largest = { filler(128),	    issuer, filler(256), filler(KIB),
					  filler(24 * KIB), scopes, filler(256), .lifetime_s = 1 };
	AUTO_BUF struct buf bytes = { 0 };

	while (largest.mapping_count < PROVIDER_MAPPINGS_MAX)
		largest.mappings[largest.mapping_count++] =
			(struct provider_mapping){ filler(256), filler(128), ROLE_MEMBER };
	assert_ok(check(&largest));
	provider_entry_encode(&largest, &bytes);
	assert_true(bytes.len <= CONTROL_TAIL_MAX);
	assert_refused(ca, filler(24 * KIB + 1), "the CA");
	assert_refused(client_secret, filler(KIB + 1), "clientSecret");
	assert_refused(mappings[0].group, filler(257), "group");
	assert_refused(mappings[0].team, filler(129), "team");
}

TEST(an_entry_that_is_cut_or_of_a_later_version_is_refused)
{
	AUTO_BUF struct buf bytes = { 0 };
	struct provider_entry entry;

	provider_entry_encode(&sound, &bytes);
	for (size_t len = 0; len <= bytes.len; len++) {
		struct reader r = reader_of(bytes.data, len);

		bytes.data[0] = len == bytes.len ? 2 : 1;
		assert_fails(provider_entry_read(&r, &entry, &err), ERR_INVALID, "malformed");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_setting_that_is_wrong_is_named),
		cmocka_unit_test(a_url_is_served_only_at_its_own_host_and_port),
		cmocka_unit_test(the_largest_entry_fits_in_a_message),
		cmocka_unit_test(an_entry_that_is_cut_or_of_a_later_version_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
