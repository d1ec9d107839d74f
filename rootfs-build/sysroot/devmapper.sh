# The part of libdevmapper that libcryptsetup uses. It does without udev.
. rootfs-build/sysroot/common.sh
enter src:lvm2
ac_cv_header_libaio_h=yes ac_cv_func_malloc_0_nonnull=yes ac_cv_func_realloc_0_nonnull=yes \
	./configure --disable-{selinux,readline,blkid_wiping,nvme-wwid} --without-{systemd,udev}
cd libdm || exit
archive devmapper "-DHAVE_CONFIG_H -D_GNU_SOURCE -include ../include/configure.h -I.. -I. \
-I../include -Iioctl" libdm-{common,file,string,targets,timestamp}.c ioctl/libdm-iface.c \
	datastruct/*.c mm/{dbg_malloc,pool}.c
cp libdevmapper.h "$OUT/include"
