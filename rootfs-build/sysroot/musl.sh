# musl, the C library of everything that we ship.
. rootfs-build/sysroot/common.sh
enter src:musl
# musl chooses its own optimisation and protection, file by file.
CFLAGS=-fPIE ./configure --prefix="$OUT" --disable-shared --disable-wrapper
make install
