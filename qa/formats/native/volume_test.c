#include "releases.h"

#include "volume/testing.h"

TEST(a_stored_volume_is_read_and_written)
{
	AUTO_BUF struct buf digits = { 0 };

	for (int i = 0; i < 30000; i++)
		buf_add(&digits, "0123456789", 10);
	buf_u8(&digits, 0);
	server = mmap(NULL, sizeof(*server), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	store_file = open_only("volumes/*/store", O_RDWR);
	log_file = open_only("volumes/*/log", O_RDWR);
	server_start();
	assert_listing("/", "/folder /long ");
	assert_file("/folder/short", "in the volume\n");
	assert_file("/long", (const char *)digits.data);
	assert_ok(put("/folder/new", "from this build"));
	assert_file("/folder/new", "from this build");
	assert_ok(volume_close(NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(a_stored_volume_is_read_and_written) };

	return run_for_each_release(tests, ARRAY_LEN(tests));
}
