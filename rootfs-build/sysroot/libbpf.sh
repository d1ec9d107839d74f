# libbpf, with the headers that BPF programs include.
. rootfs-build/sysroot/common.sh
enter src:libbpf
make -C src install BUILD_STATIC_ONLY=1 NO_PKG_CONFIG=1 PREFIX="$OUT" LIBSUBDIR=lib
