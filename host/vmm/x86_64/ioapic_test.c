#include "lib/test.h"

#include "x86_64/ioapic.h"

static struct ioapic ioapic;
static uint32_t sent, last_address, last_data;

static void record(UNUSED struct ioapic *from, uint32_t address, uint32_t data)
{
	sent++;
	last_address = address;
	last_data = data;
}

static void set(uint32_t index, uint32_t value)
{
	ioapic_write(&ioapic, 0, index);
	ioapic_write(&ioapic, 0x10, value);
}

static int set_up(UNUSED void **state)
{
	ioapic = (struct ioapic){ .send = record };
	ioapic_reset(&ioapic);
	sent = 0;
	return 0;
}

static void a_pin_raised_while_masked_is_sent_once_on_unmasking(UNUSED void **state)
{
	ioapic_raise(&ioapic, 5);
	ioapic_raise(&ioapic, 5);
	set(0x1b, 3U << 24);
	assert_int_equal(sent, 0);
	set(0x1a, 0x831);
	assert_int_equal(sent, 1);
	assert_int_equal(last_address, 0xfee03004);
	assert_int_equal(last_data, 0x31);
	set(0x1a, 0x831);
	assert_int_equal(sent, 1);
}

static void registers_beyond_the_table_hold_nothing(UNUSED void **state)
{
	const struct ioapic before = ioapic;

	for (uint32_t index = 0x10 + 2 * IOAPIC_PINS; index < 0x100; index++) {
		set(index, UINT32_MAX);
		assert_int_equal(ioapic_read(&ioapic, 0x10), 0);
	}
	assert_memory_equal(ioapic.state.routes, before.state.routes, sizeof(before.state.routes));
	ioapic.state.selected = UINT32_MAX; /* as from damaged saved state */
	assert_int_equal(ioapic_read(&ioapic, 0x10), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, NULL)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_pin_raised_while_masked_is_sent_once_on_unmasking),
		TEST(registers_beyond_the_table_hold_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
