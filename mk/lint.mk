# Formatters and linters. clang-tidy is slow, so it reads only what has changed.

CLANG_FORMAT := clang-format-19
CLANG_TIDY := clang-tidy-19 --quiet
PRETTIER := host/console/node_modules/.bin/prettier --log-level warn host/console

folders := clients guest-init host image kernel-config mk qa rootfs-build
suites := agents appliance boot cluster console fault formats functional hostile network security sharing snapshots templates
is_test = $(or $(findstring /test_,$1),$(filter %/conftest.py $(foreach suite,$(suites),qa/$(suite)/%),$1))
TYPED_PYTHON = $(foreach file,$(call under,$(folders),%.py),$(if $(call is_test,$(file)),,$(file)))
SCRIPTS = $(shell find .ci $(folders) -type f -exec \
	awk '/^#!\/bin\/(ba)?sh/ { print FILENAME } { nextfile }' {} +)
RECIPES = $(filter-out $(SCRIPTS),$(call under,$(folders),%.sh))
bpf_FILES := $(wildcard host/bpf/*.[ch])

# An object stands for its source and every header that the source includes.
build/lint/%_test.tidy: build/unit/%_test.o .clang-tidy
	$(call tidy,$*_test.c,$(LANGUAGE) $(module_flags) -isystem build/sysroot-glibc/include \
		-Wno-everything,--checks='-clang-analyzer-*')

build/lint/host/bpf/%.tidy: build/bpf/%.o .clang-tidy
	$(call tidy,host/bpf/$*.c,$(BPF_FLAGS))

build/lint/%.tidy: build/obj/%.o .clang-tidy
	$(call tidy,$*.c,$(LANGUAGE) $(module_flags) -nostdlibinc -isystem build/sysroot/include)

define tidy
$(call begin,TIDY)
$(CLANG_TIDY) $3 $1 -- $2 2>&1 | sed '/ generated\.$$/d'
touch $@
endef

define lint_module
.PHONY: lint-$1 format-$1
lint-$1: $(patsubst %.c,build/lint/%.tidy,$(filter %.c,$($1_FILES))) | build/packages
	$(if $($1_FILES),$(CLANG_FORMAT) --dry-run --Werror $($1_FILES))

format-$1: | build/packages
	$(if $($1_FILES),$(CLANG_FORMAT) -i $($1_FILES))
endef

$(foreach name,$(MODULES) bpf,$(eval $(call lint_module,$(name))))

.PHONY: lint lint-python lint-shell lint-javascript format format-python format-console
lint: $(addprefix lint-,python shell javascript $(MODULES) bpf)
format: $(addprefix format-,python console $(MODULES) bpf)

lint-python: build/venv
	build/venv/bin/ruff check --quiet
	build/venv/bin/ruff format --quiet --diff $(call under,$(folders),%.py)
	MYPYPATH=qa build/venv/bin/mypy --strict --no-error-summary --explicit-package-bases \
		--cache-dir build/lint/mypy $(TYPED_PYTHON)

format-python: build/venv
	build/venv/bin/ruff check --quiet --select I --fix
	build/venv/bin/ruff format --quiet $(call under,$(folders),%.py)

lint-shell: | build/packages
	shellcheck --shell=bash $(RECIPES)
	shellcheck $(SCRIPTS)

lint-javascript: node_modules host/console/node_modules
	node_modules/.bin/tsc
	node_modules/.bin/tsc -p host/console
	node_modules/.bin/eslint --max-warnings 0 .
	$(PRETTIER) --check

format-console: host/console/node_modules
	$(PRETTIER) --write
