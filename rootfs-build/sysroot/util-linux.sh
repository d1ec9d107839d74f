# libblkid, libfdisk and libuuid.
. rootfs-build/sysroot/common.sh
enter src:util-linux
./configure --disable-{shared,nls,all-programs,asciidoc,poman} --enable-lib{blkid,fdisk,uuid} \
	--without-{systemd,udev,python,econf}
# Debian patches build files that these libraries do not use: there is no need to regenerate.
make lib{blkid,fdisk,uuid}.la {ACLOCAL,AUTOCONF,AUTOHEADER,AUTOMAKE}=true
cp .libs/lib{blkid,fdisk,uuid}.a "$OUT/lib"
install -Dm644 -t "$OUT/include/blkid" libblkid/src/blkid.h
install -Dm644 -t "$OUT/include/libfdisk" libfdisk/src/libfdisk.h
install -Dm644 -t "$OUT/include/uuid" libuuid/src/uuid.h
