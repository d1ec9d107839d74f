# zlib.
. rootfs-build/sysroot/common.sh
enter src:zlib
./configure --prefix="$OUT" --static
make install
