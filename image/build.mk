# The system image, the update bundle, the ISO, its bill of materials, and the sources that its licences ask for.

$(eval $(call cached,loaders,image/loaders.sh))

CONTENTS := $(addprefix build/cache/,etcd host-base loaders roots sysroot template-base \
	interpreter-packages console-modules)

build/version: Makefile
	mkdir -p $(@D)
	echo $(VERSION) >$@

$(eval $(call cached,sbom,image/sbom.sh build/version image/sbom.py image/contents.py $(CONTENTS)))
$(eval $(call linked,build/redoubt.spdx.json,sbom,redoubt.spdx.json))

.PHONY: source
source: $(CONTENTS)
	mkdir -p build/source
	git archive --prefix=redoubt-$(VERSION)/ -o build/source/redoubt-$(VERSION).tar.gz HEAD
	/usr/bin/python3 -m image.sources build/source

# The unsigned system image. Its checksums are written last, and stand for it.
build/system/SHA256SUMS: image/make-system image/early-init build/cache/host-base \
		build/host/programs.cpio.zst build/cache/host-kernel build/cache/loaders
	$(call begin,PACK)
	$(with_tree); fakeroot $< $$tree $(@D) build/cache/host-kernel $(HOST_ROOT)

SIGNING_KEYS ?= $(or $(XDG_DATA_HOME),$(HOME)/.local/share)/redoubt/keys
RELEASE := /usr/bin/python3 -m image.release
RELEASE_TOOL := $(addprefix image/,bundle.py keys.py medium.py release.py signing.py uki.py)
BUILT ?= $(or $(SOURCE_DATE_EPOCH),$(shell git log -1 --format=%ct 2>/dev/null),0)

$(SIGNING_KEYS)/release.pem:
	/usr/bin/python3 -m image.signing keys $(@D)

# So that other keys, or another commit, sign again.
build/signer: $(SIGNING_KEYS)/release.pem $(shell [[ $$(cat build/signer 2>/dev/null) == \
		'$(SIGNING_KEYS) $(BUILT)' ]] || rm -f build/signer)
	mkdir -p $(@D)
	echo '$(SIGNING_KEYS) $(BUILT)' >$@

build/redoubt.update: build/system/SHA256SUMS build/host/templates.cpio.zst build/signer \
		$(RELEASE_TOOL)
	$(call begin,SIGN)
	$(RELEASE) --keys $(SIGNING_KEYS) update --version $(VERSION) --built $(BUILT) $(new)
	$(publish)

build/redoubt.iso: build/redoubt.update build/host/initrd build/redoubt.spdx.json build/bin/redoubt
	$(call begin,ISO)
	$(RELEASE) --keys $(SIGNING_KEYS) iso $(new)
	$(publish)
