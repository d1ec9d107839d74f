# libseccomp.
. rootfs-build/sysroot/common.sh
enter src:libseccomp
./configure --prefix="$OUT" --disable-shared --disable-maintainer-mode
make -C src install
make -C include install
