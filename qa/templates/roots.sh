# Small root file systems, as tars, from which the tests make images. images.py describes them.
top=$PWD base=$PWD/$1/image.ext4 source=$PWD/$3 specs=$PWD/$4
export SYSROOT=$top/$2
mk/debian.py unpack "$WORK/debs" deb:busybox-static deb:musl
cd "$WORK" || exit

mkdir -p bare busybox/{bin,etc,home,root,tmp,usr/bin,var}
gcc -specs="$specs" -Os -s "$source" -o bare/hello

cp debs/usr/bin/busybox busybox/bin
for applet in $(busybox/bin/busybox --list | grep -vx busybox); do
	ln -s busybox "busybox/bin/$applet"
done
ln -s /bin/busybox busybox/usr/bin/env
printf '%s\n' root:x:0:0:root:/root:/bin/sh nobody:x:65534:65534:nobody:/home:/bin/false \
	>busybox/etc/passwd
printf '%s\n' root:x:0: nogroup:x:65534: >busybox/etc/group
chmod 1777 busybox/tmp

cp -a busybox alpine
install -D debs/usr/lib/x86_64-linux-musl/libc.so alpine/lib/ld-musl-x86_64.so.1
gcc -nostdinc -isystem "$SYSROOT/include" -nostdlib -pie -Os -s "$SYSROOT"/lib/{Scrt1,crti}.o \
	"$source" -Ldebs/usr/lib/x86_64-linux-musl -lc "$SYSROOT/lib/crtn.o" \
	-Wl,--dynamic-linker=/lib/ld-musl-x86_64.so.1 -o alpine/usr/bin/hello
echo 'export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' >alpine/etc/profile

pack() {
	tar --sort=name --owner=0 --group=0 --numeric-owner --mtime=@1700000000 \
		-cf "$OUT/$1.tar" -C "${@:2}"
}

for name in bare busybox alpine; do
	pack $name $name .
done

# Debian: these packages' files, as they are in the base template, with the accounts that it has.
packages=(
	base-files bash coreutils dash debianutils findutils grep hostname libacl1 libattr1 libc-bin
	libc6 libcap2 libgmp10 libpcre2-8-0 libselinux1 libssl3t64 libsystemd0 libtinfo6 libzstd1
	sed tar zlib1g
)
mkdir base
fakeroot debugfs -R 'rdump / base' "$base"
sed -i '/^user:/d' base/etc/{passwd,group}
chmod 1777 base/{tmp,var/tmp}
for package in "${packages[@]}"; do
	cat base/var/lib/dpkg/info/"$package"{,:amd64}.list 2>/dev/null || true
done | grep -vE '^/usr/(share/(doc|info|locale|man)|lib/[^/]*/gconv)/' |
	cat - <(printf '%s\n' /etc/{passwd,group,profile,nsswitch.conf} /usr/local/{,bin} /opt /srv) |
	sed 's,^,.,' | sort -u >debian.list
pack debian base --no-recursion --ignore-failed-read -T "$WORK/debian.list"
