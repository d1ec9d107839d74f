# libcryptsetup, for LUKS and dm-verity. It loads no plug-in, and knows no re-encryption tool.
. rootfs-build/sysroot/common.sh
enter src:cryptsetup

# Only its programs need popt. It asks pkg-config about the rest, which our recipes do not feed.
sed -i "/^popt = /,/^\$/c popt = []" meson.build
mkdir "$WORK/described"
for name in devmapper json-c libcrypto uuid; do
	printf 'Name: %s\nDescription:\nVersion: 99\nLibs: -L%s -l%s -lm\n' \
		"$name" "$SYSROOT/lib" "${name#lib}" >"$WORK/described/$name.pc"
done
CFLAGS+=" -I$SYSROOT/include/json-c -I$SYSROOT/include/uuid"
LDFLAGS=-L$SYSROOT/lib PKG_CONFIG_LIBDIR=$WORK/described \
	meson setup build --buildtype=plain --prefer-static -Denable-static=true -Dcrypto-backend=openssl \
	-D{cryptsetup,veritysetup,integritysetup,nls,udev,ssh-token,external-tokens}=false \
	-D{luks2-reencryption,kernel_crypto,hw-opal,blkid}=false -Dasciidoc=disabled
ninja -C build lib/libcryptsetup.a
find build/lib -name '*.o' | LC_ALL=C sort | xargs ar rcs "$OUT/lib/libcryptsetup.a"
cp lib/libcryptsetup.h "$OUT/include"
