# The ISO.

$(eval $(call cached,loaders,image/loaders.sh))

build/redoubt.iso: image/make-iso build/host/vmlinuz build/host/initrd build/cache/loaders \
		build/templates/base.ext4 build/sysroot
	$(call begin,ISO)
	$(with_tree); image/make-iso $$tree $(new)
	$(publish)
