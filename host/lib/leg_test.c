#include "lib/test_scratch.h"

#include "lib/leg.h"

static struct leg legs[LEG_COUNT];

static void add_interface(const char *name, const char *address)
{
	AUTO_FREE char *device = xasprintf("%s/device", name),
		       *file = xasprintf("%s/address", name);

	mkdir(name, 0700);
	put_text(device, "");
	put_text(file, address);
}

static const char *resolve(const char *lines)
{
	static struct error err;
	struct settings settings;

	add_interface("eth0", "52:54:00:00:00:0a\n");
	add_interface("eth1", "52:54:00:00:00:0b\n");
	add_interface("eth2", "52:54:00:00:00:0c\n");
	unlink("conf");
	put_text("conf", lines);
	if (settings_read("conf", &settings, &err) < 0 ||
	    legs_resolve(&settings, ".", legs, &err) < 0)
		return err.text;
	return legs[LEG_MANAGEMENT].device;
}

static void an_interface_is_found_by_name_or_by_address_in_either_spelling(UNUSED void **state)
{
	assert_string_equal(resolve(""), "");
	assert_string_equal(resolve("management_interface = eth1"), "eth1");
	assert_string_equal(resolve("management_interface = 52:54:00:00:00:0c"), "eth2");
	assert_string_equal(resolve("management_interface = 52-54-00-00-00-0A"), "eth0");
	assert_string_equal(legs[LEG_EGRESS].device, "");
}

static void several_make_a_bond_that_vlans_can_share(UNUSED void **state)
{
	assert_string_equal(resolve("management_interface = eth2, eth0\nmanagement_vlan = 10\n"
				    "egress_interface = eth0 eth2\negress_vlan = 20"),
			    "bond0.10");
	assert_string_equal(legs[LEG_EGRESS].device, "bond0.20");
	assert_string_equal(legs[LEG_EGRESS].members, "eth0 eth2 ");
	assert_string_equal(resolve("management_interface = eth1\negress_interface = eth0 eth2"),
			    "eth1");
	assert_string_equal(legs[LEG_EGRESS].device, "bond1");
}

static void a_card_that_has_gone_leaves_the_others(UNUSED void **state)
{
	assert_contains(
		resolve("management_interface = eth1 eth7\negress_interface = eth8\negress_vlan = 5"),
		"no interface");
	assert_string_equal(legs[LEG_MANAGEMENT].device, "bond0");
	assert_string_equal(legs[LEG_MANAGEMENT].members, "eth1 ");
	assert_string_equal(legs[LEG_EGRESS].device, "");
}

static void a_mistake_is_named(UNUSED void **state)
{
#define ETH0 "management_interface = eth0\n"
	static const char *const mistakes[][2] = {
		{ "management_interface = eth7", "this machine has no interface eth7" },
		{ "management_interface = eth0 52:54:00:00:00:0a", "eth0 is named twice" },
		{ "management_interface = ,",
		  "line 1: management_interface: it names no interface" },
		{ ETH0 "egress_interface = eth0", "different VLANs" },
		{ ETH0 "egress_interface = eth0 eth1\negress_vlan = 2", "the same ones" },
		{ "egress_interface = eth0", "egress_interface needs management_interface" },
		{ "management_vlan = 4", "need management_interface" },
		{ ETH0 "management_vlan = 4095", "line 2: management_vlan" },
		{ ETH0 "management_bond = lacp", "management_bond needs several" },
		{ ETH0 "management_bond = fast", "line 2: management_bond" },
		{ ETH0 "management_address = 192.0.2.5", "such as 192.0.2.10/24" },
		{ ETH0 "management_address = 192.0.2.5/33", "such as 192.0.2.10/24" },
		{ ETH0 "management_address = 240.0.0.5/24", "such as 192.0.2.10/24" },
		{ ETH0 "management_gateway = 192.0.2.1", "management_gateway needs" },
		{ ETH0 "management_address = 192.0.2.5/24\nmanagement_gateway = 192.0.3.1",
		  "management_gateway is not in the network" },
		{ "dns = ns.example.com", "line 1: dns" },
		{ "ntp = -x", "line 1: ntp" },
	};

	for (size_t i = 0; i < ARRAY_LEN(mistakes); i++)
		assert_contains(resolve(mistakes[i][0]), mistakes[i][1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(an_interface_is_found_by_name_or_by_address_in_either_spelling),
		SCRATCH_TEST(several_make_a_bond_that_vlans_can_share),
		SCRATCH_TEST(a_card_that_has_gone_leaves_the_others),
		SCRATCH_TEST(a_mistake_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
