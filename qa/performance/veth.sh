# The host kernel's veth module, which the ISO lacks. It links the benchmarks' server to the host.
mk/debian.py unpack "$WORK" 'deb:linux-image-6.12.*+deb13-amd64'
xz -dc "$WORK"/usr/lib/modules/*/kernel/drivers/net/veth.ko.xz >"$OUT/veth.ko"
