#include "metrics.h"

#include <sys/sysinfo.h>

#include "testing.h"

TEST(a_sample_agrees_with_the_kernel)
{
	AUTO_PEER struct peer peer = peer_begin(FRAME_METRICS);
	uint64_t before_ms = clock_wall_ms(), used, total;
	struct sysinfo system;
	struct reader r;

	assert_int_equal(sysinfo(&system), 0);
	metrics_reset();
	metrics_start();
	peer_end(&peer);
	r = peer_expect(&peer, FRAME_SAMPLE);
	assert_in_range(reader_u64(&r), before_ms, clock_wall_ms());
	assert_in_range(reader_u32(&r), 1, (uint64_t)sysconf(_SC_NPROCESSORS_CONF));
	assert_in_range(reader_u32(&r), 0, 10000);

	used = reader_u64(&r);
	total = reader_u64(&r);
	assert_in_range(total, MIB, (uint64_t)system.totalram * system.mem_unit);
	assert_in_range(used, MIB, total - 1);
	assert_in_range(reader_u64(&r), 1, total);
	used = reader_u64(&r);
	assert_in_range(used, 1, reader_u64(&r));
	assert_true(reader_done(&r));
	peer_expect(&peer, FRAME_END);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sample_agrees_with_the_kernel),
	};

	return cmocka_run_group_tests(tests, guest_open, guest_close);
}
