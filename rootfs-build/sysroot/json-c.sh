# json-c, for libcryptsetup. Some of its names are Jansson's too, so no program links both.
. rootfs-build/sysroot/common.sh
enter src:json-c
cmake -B build -DCMAKE_INSTALL_PREFIX="$OUT" -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_BUILD_TYPE=None \
	-DBUILD_{SHARED_LIBS,TESTING,APPS}=OFF -DDISABLE_{WERROR,EXTRA_LIBS}=ON
make -C build install
