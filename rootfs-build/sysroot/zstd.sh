# Zstandard's library, for the current format only.
. rootfs-build/sysroot/common.sh
enter src:libzstd
archive zstd "" lib/{common,compress,decompress}/*.c lib/decompress/*.S
cp lib/zstd.h lib/zstd_errors.h "$OUT/include"
