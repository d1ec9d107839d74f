# nghttp2's library, for HTTP/2.
. rootfs-build/sysroot/common.sh
enter src:nghttp2
version=$(dpkg-parsechangelog -S Version | cut -d- -f1)
IFS=. read -r major minor patch <<<"$version"
sed -e "s/@PACKAGE_VERSION@/$version/" \
	-e "s/@PACKAGE_VERSION_NUM@/$(printf 0x%02x%02x%02x "$major" "$minor" "$patch")/" \
	lib/includes/nghttp2/nghttp2ver.h.in >lib/includes/nghttp2/nghttp2ver.h
archive nghttp2 "-Ilib/includes -DHAVE_ARPA_INET_H -DHAVE_NETINET_IN_H -DHAVE_CLOCK_GETTIME \
-DHAVE_DECL_CLOCK_MONOTONIC=1" lib/*.c
install -Dm644 -t "$OUT/include/nghttp2" lib/includes/nghttp2/*.h
