# The ISO, its bill of materials, and the sources that its licences ask for.

$(eval $(call cached,loaders,image/loaders.sh))

CONTENTS := $(addprefix build/cache/,host-base loaders roots sysroot template-base \
	interpreter-packages)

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

build/redoubt.iso: image/make-iso build/host/vmlinuz build/host/initrd build/cache/loaders \
		build/templates/base.ext4 build/redoubt.spdx.json
	$(call begin,ISO)
	$(with_tree); image/make-iso $$tree $(new)
	$(publish)
