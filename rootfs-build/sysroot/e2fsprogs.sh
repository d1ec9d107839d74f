# mke2fs, which formats sandboxes' disks.
. rootfs-build/sysroot/common.sh
enter src:e2fsprogs
./configure --disable-{nls,libblkid,libuuid,uuidd,fuse2fs,debugfs,imager,resizer,defrag} \
	--without-libarchive
make libs
make -C misc mke2fs LIBBLKID=-lblkid LIBUUID=-luuid
install -Ds misc/mke2fs "$OUT/sbin/mke2fs"
