# The two kernels.

$(eval $(call cached,guest-kernel,kernel-config/guest-kernel.sh kernel-config/guest.config))
$(eval $(call cached,host-kernel,kernel-config/host-kernel.sh kernel-config/host.config \
	kernel-config/host.modules))

$(eval $(call linked,build/guest/vmlinux,guest-kernel,vmlinux))
$(eval $(call linked,build/host/vmlinuz,host-kernel,vmlinuz))
