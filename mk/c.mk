# Builds every C program that has a program.mk, its unit tests, and the BPF programs.

PROGRAMS :=
include $(wildcard host/*/program.mk guest-init/program.mk clients/*/program.mk \
	qa/*/program.mk qa/*/*/program.mk)
lib_DIR := host/lib
MODULES := lib $(PROGRAMS)
ALL_PROGRAMS := $(PROGRAMS:%=build/bin/%)

export SYSROOT := $(CURDIR)/build/sysroot
MUSL_CC := gcc -specs=rootfs-build/sysroot/static-pie.specs
GLIBC_CC := gcc -isystem build/sysroot-glibc/include -Lbuild/sysroot-glibc/lib
BPF_CC := clang-19
STRIP := strip

LANGUAGE := -std=gnu17 -D_GNU_SOURCE -DREDOUBT_VERSION='"$(VERSION)"' -Ihost
WARN := -Wall -Wextra -Werror -Wshadow -Wconversion -Wformat=2 -Wvla -Wundef -Wcast-qual \
	-Wwrite-strings -Wstrict-prototypes -Wmissing-prototypes -Wjump-misses-init \
	-Wduplicated-cond -Wlogical-op
HARDEN := -O2 -g -fPIE -fstack-protector-strong -fstack-clash-protection \
	-ftrivial-auto-var-init=zero -fno-strict-aliasing -fno-strict-overflow \
	-fno-delete-null-pointer-checks -ffunction-sections -fdata-sections \
	-ffile-prefix-map=$(CURDIR)=.
LINK := -Wl,-z,noexecstack,--build-id
SANITIZE := -O1 -g -fno-omit-frame-pointer -fno-strict-aliasing -fsanitize=address,undefined \
	-fno-sanitize-recover=all
BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu17 -O2 -g -Wall -Wextra -Werror -Ihost \
	-nostdlibinc -isystem build/sysroot/include -ffile-prefix-map=$(CURDIR)=.

depend = -MMD -MP -MT $@ -MF $(new).d
publish_object = mv -f $(new).d $(@:.o=.d); $(publish)
libraries = -Wl,--start-group $(addprefix -l,$($1_LIBS) seccomp) -Wl,--end-group

build/obj/%.o: %.c mk/c.mk build/sysroot
	$(call begin,CC)
	$(MUSL_CC) $(LANGUAGE) $(WARN) $(HARDEN) $(module_flags) $(depend) -c $< -o $(new)
	$(publish_object)

build/unit/%.o: %.c mk/c.mk build/sysroot-glibc
	$(call begin,CC)
	$(GLIBC_CC) $(LANGUAGE) $(WARN) $(SANITIZE) $(module_flags) $(depend) -c $< -o $(new)
	$(publish_object)

build/%.a:
	$(call begin,AR)
	ar qcs $(new) $(filter %.o,$^)
	$(publish)

# A folder is a prerequisite too, so that removing a source file links again.
define module
$1_FILES := $$(call under,$$($1_DIR),%.c %.h)
$1_TEST_SOURCES := $$(filter %_test.c,$$($1_FILES))
$1_SOURCES := $$(filter-out %_test.c %.h,$$($1_FILES))
$1_FOLDERS := $$(sort $$(dir $$($1_FILES)))
$1_OBJECTS := $$($1_SOURCES:%.c=build/obj/%.o)
$1_UNIT_OBJECTS := $$(patsubst %.c,build/unit/%.o,$$(filter-out %/main.c,$$($1_SOURCES)))
$1_TESTS := $$($1_TEST_SOURCES:%.c=build/unit/%)
UNIT_TESTS += $$($1_TESTS)
OBJECTS += $$($1_OBJECTS) $$($1_UNIT_OBJECTS) $$($1_TESTS:=.o)

$$(foreach tree,obj unit lint,build/$$(tree)/$$($1_DIR)/%): \
	module_flags = $(if $(filter-out lib,$1),-I$$($1_DIR)) $$($1_CFLAGS)
$$($1_OBJECTS) $$($1_UNIT_OBJECTS) $$($1_TESTS:=.o): $$(wildcard $$($1_DIR)/program.mk)

build/unit/$1.a: $$($1_UNIT_OBJECTS) $$($1_FOLDERS)

$$($1_TESTS): %: %.o build/unit/$1.a build/unit/lib.a
	$$(call begin,LD)
	$$(GLIBC_CC) $$(SANITIZE) $$^ $$(call libraries,$1) -lcmocka -lm -o $$(new)
	$$(publish)

.PHONY: unit-$1
unit-$1: $$($1_TESTS)
	/usr/bin/python3 mk/run_tests.py $$^
endef

define program
build/bin/$1: $$($1_OBJECTS) $$($1_BORROWS:%.c=build/obj/%.o) build/obj/lib.a $$($1_FOLDERS)
	$$(call begin,LD)
	$$(MUSL_CC) $$(LINK) $$(filter %.o %.a,$$^) $$(call libraries,$1) -o $$(new)
	mk/check-static-pie $$(new)
	$$(publish)
endef

$(foreach name,$(MODULES),$(eval $(call module,$(name))))
$(foreach name,$(PROGRAMS),$(eval $(call program,$(name))))
build/obj/lib.a: $(lib_OBJECTS) $(lib_FOLDERS)

BPF_OBJECTS := $(patsubst host/bpf/%.c,build/bpf/%.o,$(wildcard host/bpf/*.bpf.c))

build/bpf/%.bpf.o: host/bpf/%.bpf.c mk/c.mk build/sysroot
	$(call begin,BPF)
	$(BPF_CC) $(BPF_FLAGS) $(depend) -c $< -o $(new)
	$(publish_object)

.PHONY: programs unit
programs: $(ALL_PROGRAMS) $(BPF_OBJECTS)

unit: $(UNIT_TESTS)
	/usr/bin/python3 mk/run_tests.py $^

include $(wildcard $(OBJECTS:.o=.d) $(BPF_OBJECTS:.o=.d))
