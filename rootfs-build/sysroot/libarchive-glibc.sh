# libarchive for unit tests. The machine's own compiler must be told where our zstd is, or configure
# leaves zstd out.
export LDFLAGS=-L$WORK/sysroot/lib
. rootfs-build/sysroot/libarchive.sh
