# build/sysroot: musl and the libraries that our programs link.
# build/sysroot-glibc: the same libraries for the machine's own C library, which the sanitizers need.

LIBRARIES := cryptsetup curl devmapper jansson json-c libarchive libbpf libelf libext2fs libseccomp \
	libsodium llhttp nghttp2 openssl sqlite tpm2-tss util-linux zlib zstd
cryptsetup_NEEDS := devmapper json-c openssl util-linux
curl_NEEDS := openssl
libarchive_NEEDS := zlib zstd
libbpf_NEEDS := libelf zlib
libelf_NEEDS := zlib
tpm2-tss_NEEDS := openssl
e2fsprogs_NEEDS := util-linux

recipes := rootfs-build/sysroot
recipe = $(recipes)/$1.sh $(recipes)/common.sh $(recipes)/static-pie.specs
on_musl = $(call recipe,$1) $(addprefix build/cache/,linux-headers musl $($1_NEEDS))
on_glibc = $(wildcard $(recipes)/$1-glibc.sh) $(call recipe,$1) \
	$(addprefix build/cache/,linux-headers $($1_NEEDS:=-glibc))

$(foreach name,linux-headers musl,$(eval $(call cached,$(name),$(call recipe,$(name)))))
$(foreach name,$(LIBRARIES) e2fsprogs,$(eval $(call cached,$(name),$(call on_musl,$(name)))))
$(foreach name,$(LIBRARIES),$(eval $(call cached,$(name)-glibc,$(call on_glibc,$(name)))))
$(eval $(call cached,busybox,$(call on_musl,busybox) $(recipes)/busybox.applets))

$(eval $(call cached,sysroot,$(recipes)/merge.sh \
	$(addprefix build/cache/,linux-headers musl $(LIBRARIES))))
$(eval $(call cached,sysroot-glibc,$(recipes)/merge.sh \
	$(addprefix build/cache/,linux-headers $(LIBRARIES:=-glibc))))

$(eval $(call linked,build/sysroot,sysroot))
$(eval $(call linked,build/sysroot-glibc,sysroot-glibc))
