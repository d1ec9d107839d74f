# The readers of stored formats are in most of the programs, so these tests link parts of each.

formats_DIR := qa/formats/native
formats_FILES := $(wildcard $(formats_DIR)/*.[ch])
formats_READERS := $(patsubst %,build/unit/host/%.o,cluster/envelope builder/description builder/words) \
	$(patsubst %,build/unit/%.a,supervisor steward volume vmm bundle lib)
formats_LIBS := sqlite3 sodium bpf elf z jansson $(steward_LIBS)
formats_TESTS := $(patsubst %.c,build/unit/%,$(filter %_test.c,$(formats_FILES)))
formats_WRITERS := $(patsubst %.c,build/unit/%,$(wildcard $(formats_DIR)/write*.c))
UNIT_TESTS += $(formats_TESTS)
$(eval $(call lint_module,formats))
include $(wildcard build/unit/$(formats_DIR)/*.d)

formats_programs = $(addprefix build/unit/$(formats_DIR)/,$1)

$(foreach tree,unit lint,build/$(tree)/$(formats_DIR)/%): module_flags = -Ihost/supervisor
$(foreach tree,unit lint,build/$(tree)/$(formats_DIR)/machine_test.%): module_flags = -Ihost/vmm
formats_NODE_WRAPS := vault_setup capacity_measure courier_open_store courier_object mirror_find mirror_list
$(call formats_programs,cluster_test): private wraps = $(formats_NODE_WRAPS)
$(call formats_programs,entries_test write_entries): private wraps = $(formats_NODE_WRAPS) \
	proposal_start proposal_commit call_done event_emit audit_hurry clock_gettime \
	courier_set_roll uplink_set_nodes
$(call formats_programs,machine_test): private wraps = syscall
$(call formats_programs,site_test): private wraps = pull_jail_dial pull_jail_start
$(call formats_programs,write_site): private wraps = pull_jail_dial pull_jail_start call_done call_fail

$(formats_TESTS) $(formats_WRITERS): %: %.o $(formats_READERS)
	$(call begin,LD)
	$(GLIBC_CC) $(SANITIZE) $(wraps:%=-Xlinker --wrap=%) $^ $(call libraries,formats) \
		-lcmocka -lm -o $(new)
	$(publish)

$(formats_WRITERS:build/unit/%=build/lint/%.tidy): build/lint/%.tidy: build/unit/%.o .clang-tidy
	$(call tidy,$*.c,$(LANGUAGE) $(module_flags) -isystem build/sysroot-glibc/include \
		-Wno-everything,--checks='-clang-analyzer-*')

.PHONY: unit-formats stored-formats stored-site stored-cluster stored-entries
lint: lint-formats
format: format-formats
unit: $(formats_TESTS)
unit-formats: $(formats_TESTS)
	/usr/bin/python3 mk/run_tests.py $^

stored-formats: $(formats_WRITERS) build/venv
	$(PYTHON) -m formats.make $(VERSION)
	$(PYTHON) -m formats.make_site $(VERSION)

stored-site: $(call formats_programs,write_site) build/venv
	$(PYTHON) -m formats.make_site $(VERSION)

stored-cluster: bare-nodes $(formats_WRITERS) build/venv
	$(PYTHON) -m formats.make_cluster $(VERSION)
	$(PYTHON) -m formats.make_entries $(VERSION)

stored-entries: $(call formats_programs,write_entries) build/venv
	$(PYTHON) -m formats.make_entries $(VERSION)
