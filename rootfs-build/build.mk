# The guest's initrd, the built-in templates and the host's root.

HOST_PROGRAMS := $(filter supervisor vmm api egress volume bundle builder importer fetcher \
	cluster steward,$(PROGRAMS))
TEMPLATES := base code-interpreter-v1
INIT := $(filter init,$(PROGRAMS))
GUEST_INIT := $(filter guest-init,$(PROGRAMS))
HOST_FILES := $(wildcard host/init/root) $(call under,host/init/root,%)

$(eval $(call cached,template-base,$(addprefix rootfs-build/templates/,base.sh bootstrap \
	base-setup.sh make-image)))
$(eval $(call linked,build/templates/base.ext4,template-base,image.ext4))

$(eval $(call cached,interpreter-packages,$(addprefix rootfs-build/templates/, \
	interpreter-packages.sh bootstrap base-setup.sh)))
$(eval $(call cached,template-code-interpreter-v1,rootfs-build/templates/interpreter.sh \
	build/cache/interpreter-packages $(addprefix rootfs-build/templates/,make-image code-interpreter) \
	$(call under,rootfs-build/templates/interpreter,%.py %.cjs %.c %.sh)))

$(eval $(call cached,etcd,image/etcd.sh))
$(eval $(call cached,roots,rootfs-build/roots.sh))
$(eval $(call cached,host-base,rootfs-build/host-base.sh rootfs-build/pack \
	$(addprefix build/cache/,guest-kernel host-kernel busybox e2fsprogs)))

# Gives a recipe an empty folder, $$tree, for as long as it runs.
with_tree = tree=$(new).tree; mkdir $$tree; trap "rm -rf $$tree" EXIT

build/guest/initrd: $(GUEST_INIT:%=build/bin/%) rootfs-build/pack | build/packages
	$(call begin,PACK)
	$(with_tree); \
	$(if $(GUEST_INIT),$(STRIP) -o $$tree/init $<;) \
	fakeroot rootfs-build/pack $$tree >$(new)
	$(publish)

# The kernel unpacks one archive after another, so a change to our code repacks only our code.
build/host/programs.cpio.zst: build/cache/etcd build/cache/roots build/cache/sbom build/guest/initrd \
		$(addprefix build/bin/,$(INIT) $(HOST_PROGRAMS)) $(BPF_OBJECTS) $(HOST_FILES) \
		build/console.pack rootfs-build/build.mk
	$(call begin,PACK)
	$(with_tree); \
	system=$$tree/usr/lib/redoubt; \
	mkdir -p $$tree/usr/bin $$system/{bpf,guest}; \
	$(if $(INIT),$(STRIP) -o $$tree/init build/bin/init;) \
	for name in $(HOST_PROGRAMS); do $(STRIP) -o $$tree/usr/bin/$$name build/bin/$$name; done; \
	$(if $(BPF_OBJECTS),cp $(BPF_OBJECTS) $$system/bpf;) \
	$(if $(HOST_FILES),cp -a host/init/root/. $$tree;) \
	cp build/guest/initrd $$system/guest; \
	cp build/cache/etcd/etcd.sha256 $$system; \
	cp build/cache/roots/roots.pem build/cache/sbom/redoubt.spdx.json.gz build/console.pack $$system; \
	fakeroot rootfs-build/pack $$tree | zstd -q >$(new)
	$(publish)

# Which templates go with the system. No two builds of a template are alike, so this is kept apart.
build/host/templates.cpio.zst: build/guest/vmlinux build/guest/initrd \
		$(TEMPLATES:%=build/cache/template-%) $(TEMPLATES:%=rootfs-build/templates/%.conf)
	$(call begin,PACK)
	$(with_tree); \
	mkdir -p $$tree/usr/lib/redoubt/templates; \
	for name in $(TEMPLATES); do { \
		echo "image = $$(<build/cache/template-$$name/sha256)"; \
		echo "system = $$(cat build/guest/vmlinux build/guest/initrd | sha256sum | cut -c-64)"; \
		cat rootfs-build/templates/$$name.conf; \
	} >$$tree/usr/lib/redoubt/templates/$$name.conf; done; \
	fakeroot rootfs-build/pack $$tree | zstd -q >$(new)
	$(publish)

HOST_ROOT := build/cache/host-base/root.cpio.zst build/host/programs.cpio.zst

build/host/initrd: build/cache/host-base build/host/programs.cpio.zst build/host/templates.cpio.zst
	$(call begin,PACK)
	cat $(HOST_ROOT) build/host/templates.cpio.zst >$(new)
	$(publish)
