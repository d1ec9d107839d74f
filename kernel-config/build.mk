# The two kernels.

HOST_DRIVERS := $(addprefix kernel-config/,boot.modules host.modules host.microcode) rootfs-build/pack

$(eval $(call cached,guest-kernel,kernel-config/guest-kernel.sh kernel-config/guest.config))
$(eval $(call cached,host-kernel,kernel-config/host-kernel.sh kernel-config/host.config \
	$(HOST_DRIVERS)))

$(eval $(call linked,build/guest/vmlinux,guest-kernel,vmlinux))
$(eval $(call linked,build/host/vmlinuz,host-kernel,vmlinuz))
