# Redoubt's build. docs/building.md describes the targets and how to add a program.

VERSION := 0.1.0

# Several goals run in the order given, so only a single goal is built in parallel.
MAKEFLAGS += --no-builtin-rules --no-print-directory --check-symlink-times
ifeq ($(word 2,$(MAKECMDGOALS)),)
MAKEFLAGS += -j$(shell nproc)
endif

SHELL := /bin/bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
ifndef V
.SILENT:
endif

export PATH := $(CURDIR)/build/tools/bin:$(PATH):/usr/sbin:/sbin
export PYTHONPYCACHEPREFIX := $(CURDIR)/build/pycache

# Several makes may share a checkout, so a recipe writes $(new) and then publishes it by renaming.
begin = printf '  %-7s %s\n' $1 $@; mkdir -p $(@D)
new = $@.$(MAKE_PID)
publish = mv -fT $(new) $@
MAKE_PID := $(shell echo $$PPID)

# $(call under,FOLDERS,PATTERN) lists matching files at any depth.
under = $(sort $(foreach path,$(wildcard $(addsuffix /*,$1)), \
	$(call under,$(filter-out %/node_modules,$(path)),$2) $(filter $2,$(path))))

include mk/cache.mk
include mk/tools.mk
include rootfs-build/sysroot/build.mk
include mk/c.mk
include mk/lint.mk
include kernel-config/build.mk
include host/console/build.mk
include rootfs-build/build.mk
include image/build.mk
include clients/cli/install.mk

PYTHON := PYTHONPATH=qa build/venv/bin/python
RIG := build/redoubt.iso build/bin/redoubt build/venv build/tools/bin/qemu-system-x86_64
SDKS := build/venv build/oldest-sdk qa/node_modules
export MEM CPUS NET ROWS

include $(wildcard qa/*/build.mk)

.PHONY: all up down run test soak bench clean

all: build/redoubt.iso build/bin/redoubt

up: $(RIG)
	$(PYTHON) -m rig up

down: build/venv
	$(PYTHON) -m rig down

run: up
	. build/env && build/venv/bin/python clients/examples/hello.py
	cat mk/welcome.txt

ifeq ($(SUITE),)
test: lint $(UNIT_TESTS) $(RIG) $(SDKS) $(ALL_PROGRAMS)
	$(PYTHON) mk/run_tests.py --markers 'not soak' $(UNIT_TESTS)
else ifeq ($(SUITE),unit)
test: unit
else
test: $(RIG) $(SDKS) $(ALL_PROGRAMS)
	$(PYTHON) mk/run_tests.py --markers '$(SUITE) and not soak'
endif

soak: $(RIG) $(SDKS) $(ALL_PROGRAMS)
	$(PYTHON) mk/run_tests.py --markers soak --timeout 14400

bench: $(RIG)
	$(PYTHON) -m performance

clean:
	if [[ -d build/rig ]]; then REDOUBT_RIG=build/rig PYTHONPATH=qa /usr/bin/python3 -m rig down; fi
	rm -rf build node_modules qa/node_modules host/console/node_modules
