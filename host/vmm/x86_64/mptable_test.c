#include "lib/test.h"

#include "lib/vmm_protocol.h"
#include "x86_64/mptable.h"

static uint8_t sum(const uint8_t *bytes, size_t len)
{
	uint8_t total = 0;

	while (len)
		total = (uint8_t)(total + bytes[--len]);
	return total;
}

static void the_tables_are_sound_for_every_number_of_vcpus(UNUSED void **state)
{
	for (uint32_t vcpus = 1; vcpus <= VMM_VCPUS_MAX; vcpus++) {
		AUTO_BUF struct buf table = mptable_make(vcpus);
		struct reader header = reader_of(table.data + 16, 44);
		uint32_t processors = 0, entries = 0;
		size_t at = 16 + 44;

		assert_in_range(table.len, at, MPTABLE_LEN_MAX);
		assert_int_equal(sum(table.data, 16), 0);
		assert_int_equal(sum(table.data + 16, table.len - 16), 0);
		for (; at < table.len; entries++) {
			processors += table.data[at] == 0;
			at += table.data[at] == 0 ? 20 : 8;
		}
		assert_int_equal(at, table.len);
		assert_int_equal(processors, vcpus);
		assert_memory_equal(reader_take(&header, 4), "PCMP", 4);
		assert_int_equal(reader_u16(&header), table.len - 16);
		reader_take(&header, 28);
		assert_int_equal(reader_u16(&header), entries);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_tables_are_sound_for_every_number_of_vcpus),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
