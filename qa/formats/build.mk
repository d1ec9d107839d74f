# The readers of stored formats are in six programs, so these tests link parts of all six.

formats_DIR := qa/formats/native
formats_FILES := $(wildcard $(formats_DIR)/*.[ch])
formats_READERS := $(patsubst %,build/unit/host/steward/%.o,archive keeping note) \
	build/unit/host/cluster/envelope.o \
	$(patsubst %,build/unit/%.a,supervisor volume vmm bundle lib)
formats_LIBS := crypto sqlite3 sodium zstd bpf elf z
formats_TESTS := $(patsubst %.c,build/unit/%,$(filter %_test.c,$(formats_FILES)))
formats_WRITER := build/unit/$(formats_DIR)/write
UNIT_TESTS += $(formats_TESTS)
$(eval $(call lint_module,formats))
include $(wildcard build/unit/$(formats_DIR)/*.d)

$(foreach tree,unit lint,build/$(tree)/$(formats_DIR)/cluster_test.%): module_flags = -Ihost/supervisor
build/unit/$(formats_DIR)/cluster_test: private wraps = $(patsubst %,-Xlinker --wrap=%, \
	vault_setup capacity_measure courier_open_store courier_object mirror_find)

$(formats_TESTS) $(formats_WRITER): %: %.o $(formats_READERS)
	$(call begin,LD)
	$(GLIBC_CC) $(SANITIZE) $(wraps) $^ $(call libraries,formats) -lcmocka -lm -o $(new)
	$(publish)

build/lint/$(formats_DIR)/write.tidy: $(formats_WRITER).o .clang-tidy
	$(call tidy,$(formats_DIR)/write.c,$(LANGUAGE) -isystem build/sysroot-glibc/include \
		-Wno-everything,--checks='-clang-analyzer-*')

.PHONY: unit-formats stored-formats stored-cluster
lint: lint-formats
format: format-formats
unit: $(formats_TESTS)
unit-formats: $(formats_TESTS)
	/usr/bin/python3 mk/run_tests.py $^

stored-formats: $(formats_WRITER) build/venv
	$(PYTHON) -m formats.make $(VERSION)

stored-cluster: bare-nodes build/venv
	$(PYTHON) -m formats.make_cluster $(VERSION)
