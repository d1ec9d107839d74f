# libsodium's portable code, whose secretstream encrypts backups.
. rootfs-build/sysroot/common.sh
enter src:libsodium
cp builds/msvc/version.h src/libsodium/include/sodium
cd src/libsodium || exit
mapfile -t sources < <(find . -name '*.c' | sort)
archive sodium "-fno-strict-aliasing -D_GNU_SOURCE -DCONFIGURED -DNATIVE_LITTLE_ENDIAN -DHAVE_TI_MODE \
-DHAVE_EXPLICIT_BZERO -DHAVE_GETRANDOM -DHAVE_SYS_RANDOM_H -DHAVE_ATOMIC_OPS -Iinclude/sodium" \
	"${sources[@]}"
install -Dm644 -t "$OUT/include" include/sodium.h
install -Dm644 -t "$OUT/include/sodium" include/sodium/*.h
