# libblkid and libuuid.
. rootfs-build/sysroot/common.sh
enter src:util-linux
./configure --disable-{shared,nls,all-programs,asciidoc,poman} --enable-{libblkid,libuuid} \
	--without-{systemd,udev,python,econf}
# Debian patches build files that these libraries do not use: there is no need to regenerate.
make libblkid.la libuuid.la {ACLOCAL,AUTOCONF,AUTOHEADER,AUTOMAKE}=true
cp .libs/lib{blkid,uuid}.a "$OUT/lib"
install -Dm644 -t "$OUT/include/blkid" libblkid/src/blkid.h
install -Dm644 -t "$OUT/include/uuid" libuuid/src/uuid.h
