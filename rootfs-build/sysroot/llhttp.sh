# llhttp, for HTTP/1.1. Its source is TypeScript, so take the archive as Debian built it: it needs
# only abort, fprintf and memset of a C library.
. rootfs-build/sysroot/common.sh
enter deb:libllhttp-dev
cp usr/lib/x86_64-linux-gnu/libllhttp.a "$OUT/lib"
cp usr/include/llhttp.h "$OUT/include"
