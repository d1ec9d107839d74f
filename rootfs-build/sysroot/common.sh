# Sourced by each recipe here. Gathers the recipe's inputs into $SYSROOT and sets up a compiler
# for it: static PIE on musl if musl is an input, and otherwise the machine's own, for unit tests.
top=$PWD
export SYSROOT=$WORK/sysroot
mkdir -p "$SYSROOT/include" "$SYSROOT/lib" "$OUT/include" "$OUT/lib"
for input; do
	if [[ -d $input ]]; then
		cp -al "$input/include" "$input/lib" "$SYSROOT"
	fi
done

export CC="gcc -isystem $SYSROOT/include"
if [[ -e $SYSROOT/lib/rcrt1.o ]]; then
	CC="gcc -specs=$top/rootfs-build/sysroot/static-pie.specs"
fi
export CFLAGS="-O2 -fPIE -fstack-protector-strong -fstack-clash-protection \
-ffunction-sections -fdata-sections -ffile-prefix-map=$WORK=."
export PKG_CONFIG_LIBDIR=$SYSROOT/lib/pkgconfig
export MAKEFLAGS=-j$JOBS

# enter SPEC: unpacks a package and changes to its directory.
enter() {
	"$top/mk/debian.py" unpack "$WORK/source" "$1"
	cd "$WORK/source" || return
}

# archive NAME FLAGS SOURCE...: makes libNAME.a, for a library too plain to need its build system.
archive() {
	local name=$1 flags=$2

	shift 2
	# shellcheck disable=SC2086 # each holds several words
	printf '%s\n' "$@" | xargs -P "$JOBS" -I{} $CC $CFLAGS $flags -c {} -o {}.o
	ar rcs "$OUT/lib/lib$name.a" "${@/%/.o}"
}
