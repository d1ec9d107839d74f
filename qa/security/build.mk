# The test builds of the jailed programs: each is the program's own objects, with the probe in front
# of its main(). In vmm-running, the probe comes after the vmm's second filter instead.
# etcd is not ours to build, so another program carries the probe into its jail.

probe_DIR := qa/security/probe
probe_CFLAGS := -Iqa/security
$(eval $(call module,probe))
$(eval $(call lint_module,probe))
lint: lint-probe
format: format-probe
include $(wildcard $(probe_OBJECTS:.o=.d))

# $(call probed,NAME,PROGRAM,FUNCTION): probe/at_FUNCTION.c wraps that function.
define probed
build/probed/$1: $$($2_OBJECTS) $$($2_BORROWS:%.c=build/obj/%.o) \
		$(patsubst %,build/obj/qa/security/%.o,probe/at_$3 probe/probe warden/attempts) \
		build/obj/lib.a
	$$(call begin,LD)
	$$(MUSL_CC) $$(LINK) -s -Wl,--wrap=$3 $$^ $$(call libraries,$2) -o $$(new)
	$$(publish)
probed: build/probed/$1
endef

$(foreach name,api vmm egress importer volume fetcher bundle builder cluster, \
	$(eval $(call probed,$(name),$(name),main)))
$(eval $(call probed,vmm-running,vmm,jail_tighten))
$(eval $(call probed,bundle-of-steward,bundle,main))
$(eval $(call probed,etcd,bundle,main))

.PHONY: probed
soak: probed
