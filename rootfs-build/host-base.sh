# The part of the host's root that is not our code, as one compressed archive.
root=$WORK/root
mkdir -p "$root"/{.extra,bin,data,etc,lib64,proc,run,sbin,sys,usr/lib/{redoubt/templates,x86_64-linux-gnu}}
ln -s ../run/resolv.conf "$root/etc"
cp -r build/cache/host-kernel/root/lib "$root"
install -Dm644 -t "$root/usr/lib/redoubt/guest" build/cache/guest-kernel/vmlinux
cp build/cache/e2fsprogs/sbin/mke2fs "$root/sbin"

cp build/cache/busybox/bin/busybox "$root/bin"
applets=$("$root/bin/busybox" --list)
for applet in $applets; do
	ln -s busybox "$root/bin/$applet"
done
ln -s ../bin/busybox "$root/sbin/modprobe" # where the kernel looks for it

# mkfs.xfs is Debian's own build, and brings the libraries that its loader asks for.
mk/debian.py unpack "$WORK/xfs" deb:xfsprogs deb:libblkid1 deb:libc6 deb:libinih1 \
	deb:liburcu8t64 deb:libuuid1
libraries=$WORK/xfs/usr/lib/x86_64-linux-gnu
cp "$WORK/xfs/usr/sbin/mkfs.xfs" "$root/sbin"
cp "$libraries/ld-linux-x86-64.so.2" "$root/lib64"
"$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" --list "$root/sbin/mkfs.xfs" |
	awk '$2 == "=>" && $1 !~ /ld-linux/ { print $1 }' |
	xargs -I{} cp "$libraries/{}" "$root/usr/lib/x86_64-linux-gnu"

fakeroot rootfs-build/pack "$root" | zstd -q -12 -T"$JOBS" -o "$OUT/root.cpio.zst"

for input; do
	if [[ -d $input ]]; then
		cat "$input/build.packages" >>"$OUT/build.packages"
	fi
done
