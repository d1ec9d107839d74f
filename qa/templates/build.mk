# The root file systems from which the tests make images.

$(eval $(call cached,test-roots,qa/templates/roots.sh build/cache/template-base build/cache/musl \
	qa/templates/hello.c rootfs-build/sysroot/static-pie.specs))

ifneq ($(SUITE),unit)
test soak: build/cache/test-roots
endif

$(eval $(call cached,test-mirror,qa/templates/mirror.sh build/cache/template-base \
	build/cache/interpreter-packages))

soak: build/cache/test-mirror
