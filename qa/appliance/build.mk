# The system on another build of the host's kernel, for the test of an update.

$(eval $(call cached,other-kernel,qa/appliance/other-kernel.sh kernel-config/host-kernel.sh \
	kernel-config/host.config $(HOST_DRIVERS)))

soak: build/cache/other-kernel
