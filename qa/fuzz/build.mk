# The fuzz targets: each FOLDER/NAME_fuzz.c becomes build/fuzz/bin/NAME. See docs/fuzzing.md.

FUZZ_CC := clang-19 -isystem build/sysroot-glibc/include
FUZZ_WARN := -Wall -Wextra -Werror -Wvla -Wno-missing-field-initializers

# What each of the two builds is compiled and linked with. The depth of the stack varies from run
# to run, so it may not guide the fuzzer.
fuzz_FLAGS := -O1 -gline-tables-only -fno-omit-frame-pointer -fno-strict-aliasing \
	-fsanitize=address,undefined -fno-sanitize-recover=all \
	-fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth
fuzz-coverage_FLAGS := -fprofile-instr-generate -fcoverage-mapping -fsanitize=fuzzer-no-link

# $(call all_but,PROGRAM,NAMES) and $(call just,PROGRAM,NAMES) pick among a program's sources.
just = $(patsubst %,$($1_DIR)/%.c,$2)
all_but = $(filter-out $(call just,$1,main $2),$($1_SOURCES))

# For each folder: the program whose headers and libraries it has, and the sources that it links.
FUZZ_FOLDERS := virtio:vmm vmm:vmm api:api text:api egress:egress bundle:bundle \
	supervisor:supervisor dispatch:supervisor importer:importer volume:volume builder:builder fetcher:fetcher \
	guest_init:guest-init cluster:cluster steward:steward
virtio_FUZZED := $(filter $(call just,vmm,virtio/% dirty memory pageset),$(vmm_SOURCES))
vmm_FUZZED := $(call all_but,vmm,gates layer_write pause)
api_FUZZED := $(call all_but,api,control worker)
text_FUZZED := $(call just,api,envd/multipart envd/range field pairs text url)
egress_FUZZED := $(call all_but,egress,dial flow listener) $(egress_BORROWS)
bundle_FUZZED := $(call all_but,bundle,pack verify)
supervisor_FUZZED := $(call just,supervisor,bundle call cgroup db intake job node/charter pki \
	portable reserve saved secret slot vm_link)
dispatch_FUZZED := $(call all_but,supervisor,job)
importer_FUZZED := $(call all_but,importer)
volume_FUZZED := $(call all_but,volume,server)
builder_FUZZED := $(call all_but,builder,build command start step)
fetcher_FUZZED := $(call just,fetcher,challenge document id_token jws manifest oidc trust web) $(fetcher_BORROWS)
guest_init_FUZZED := $(call all_but,guest-init,identity network tuning)
cluster_FUZZED := $(call just,cluster,channel envelope etcd follow gateway s3)
steward_FUZZED := $(call just,steward,archive)
lib_FUZZED := $(call all_but,lib,consoles)

fuzz_FILES := $(call under,qa/fuzz,%.c %.h)
FUZZ_COMMON := $(wildcard qa/fuzz/common/*.c)

# A function named __wrap_NAME asks to stand in for NAME.
wrapped = $$(nm --defined-only $(filter %.o,$^) | sed -n 's/.* __wrap_/-Wl,--wrap=/p')

# $(call fuzz_build,BUILD)
define fuzz_build
build/$1/obj/%.o: %.c qa/fuzz/build.mk build/sysroot-glibc | build/packages
	$$(call begin,CC)
	$$(FUZZ_CC) $$(LANGUAGE) $$($1_FLAGS) $$(module_flags) $$(fuzz_flags) -ffunction-sections \
		$$(depend) -c $$< -o $$(new)
	$$(publish_object)

build/$1/obj/%.o: fuzz_flags = -w
build/$1/obj/qa/fuzz/%.o: fuzz_flags = $$(FUZZ_WARN)
build/$1/lib.a: $$(lib_FUZZED:%.c=build/$1/obj/%.o)

# Memory changes under a device just before any of its loads: see virtio/driver.c.
build/$1/obj/host/vmm/virtio/%.o: fuzz_flags = -w -fsanitize-coverage=trace-loads
build/$1/obj/qa/fuzz/virtio/net_fuzz.o: fuzz_flags = $$(FUZZ_WARN) -fsanitize-coverage=trace-loads
endef

# $(call fuzz_folder,BUILD,FOLDER,PROGRAM). Its other .c files are linked into each of its targets.
define fuzz_folder
$1_$2_TARGETS := $$(patsubst qa/fuzz/$2/%_fuzz.c,build/$1/bin/%,$$(wildcard qa/fuzz/$2/*_fuzz.c))
$1_TARGETS += $$($1_$2_TARGETS)

build/$1/obj/$$($3_DIR)/%: module_flags = -I$$($3_DIR) $$($3_CFLAGS)
build/$1/obj/qa/fuzz/$2/% build/lint/qa/fuzz/$2/%: module_flags = -Iqa/fuzz -I$$($3_DIR) $$($3_CFLAGS)
build/$1/$2.a: $$($2_FUZZED:%.c=build/$1/obj/%.o)

$$($1_$2_TARGETS): build/$1/bin/%: build/$1/obj/qa/fuzz/$2/%_fuzz.o build/$1/$2.a build/$1/lib.a \
		$$(patsubst %.c,build/$1/obj/%.o,$$(FUZZ_COMMON) \
			$$(filter-out %_fuzz.c,$$(wildcard qa/fuzz/$2/*.c)))
	$$(call begin,LD)
	$$(FUZZ_CC) $$($1_FLAGS) -fsanitize=fuzzer -Wl,--gc-sections $$(wrapped) \
		$$(filter %.o,$$^) $$(filter %.a,$$^) -Lbuild/sysroot-glibc/lib \
		$$(call libraries,$3) -lcmocka -o $$(new)
	$$(publish)
endef

$(foreach build,fuzz fuzz-coverage,$(eval $(call fuzz_build,$(build))) \
	$(foreach pair,$(FUZZ_FOLDERS),$(eval \
		$(call fuzz_folder,$(build),$(firstword $(subst :, ,$(pair))),$(lastword $(subst :, ,$(pair)))))))
build/fuzz/obj/qa/fuzz/common/% build/fuzz-coverage/obj/qa/fuzz/common/% \
	build/lint/qa/fuzz/common/%: module_flags = -Iqa/fuzz

build/lint/qa/fuzz/%.tidy: build/fuzz/obj/qa/fuzz/%.o .clang-tidy
	$(call tidy,qa/fuzz/$*.c,$(LANGUAGE) $(module_flags) -isystem build/sysroot-glibc/include \
		-Wno-everything,--checks='-clang-analyzer-*')

$(eval $(call lint_module,fuzz))
lint: lint-fuzz
format: format-fuzz

FUZZ_SECONDS := 3600
FUZZ_TARGETS := $(notdir $(fuzz_TARGETS))

.PHONY: fuzz fuzz-coverage fuzz-targets
fuzz-targets: $(fuzz_TARGETS)

ifeq ($(filter-out hostile,$(SUITE)),)
test: fuzz-targets
endif

fuzz: $(FUZZ_TARGETS:%=build/fuzz/bin/%)
	PYTHONPATH=qa /usr/bin/python3 -m fuzz run --seconds $(FUZZ_SECONDS) $(FUZZ_TARGETS)

fuzz-coverage: $(fuzz-coverage_TARGETS)
	PYTHONPATH=qa /usr/bin/python3 -m fuzz coverage

include $(call under,build/fuzz/obj build/fuzz-coverage/obj,%.d)
