# libext2fs, with which the importer writes images, and libcom_err, which has its errors' texts.
. rootfs-build/sysroot/common.sh
enter src:e2fsprogs
./configure --disable-{nls,uuidd,fuse2fs,debugfs,imager,resizer,defrag,tdb,mmp,bmap-stats} \
	--enable-{libblkid,libuuid} --without-{libarchive,pthread}
make subs
make -C lib/et libcom_err.a
make -C lib/ext2fs libext2fs.a
cp lib/et/libcom_err.a lib/ext2fs/libext2fs.a "$OUT/lib"
install -Dm644 -t "$OUT/include/et" lib/et/com_err.h
install -Dm644 -t "$OUT/include/ext2fs" \
	lib/ext2fs/{bitops,ext2_err,ext2_ext_attr,ext2_fs,ext2_io,ext2_types,ext2fs,ext3_extents,hashmap}.h
