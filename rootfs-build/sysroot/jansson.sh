# Jansson, for JSON.
. rootfs-build/sysroot/common.sh
enter src:jansson
cmake -B build -DCMAKE_INSTALL_PREFIX="$OUT" -DJANSSON_BUILD_DOCS=OFF -DJANSSON_EXAMPLES=OFF \
	-DJANSSON_WITHOUT_TESTS=ON
make -C build install
