# The host kernel's user-space headers, which are newer than Debian 12's.
. rootfs-build/sysroot/common.sh
enter deb:linux-libc-dev
cp -rL usr/include/{linux,asm-generic,mtd,video,x86_64-linux-gnu/asm} "$OUT/include"
