# etcd as Debian built it, with the C library that it needs: the whole root of its jail.
mk/debian.py unpack "$WORK" deb:etcd-server deb:libc6
root=$WORK/jail
mkdir -p "$root"/{data,lib64,lib/x86_64-linux-gnu,usr/bin}
cp "$WORK/usr/bin/etcd" "$root/usr/bin"
cp "$WORK/usr/lib/x86_64-linux-gnu/libc.so.6" "$root/lib/x86_64-linux-gnu"
cp "$WORK/usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2" "$root/lib64"
tar -cC "$root" --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=0755 . |
	gzip -9n >"$OUT/etcd.tar.gz"
sha256sum <"$OUT/etcd.tar.gz" | cut -c-64 >"$OUT/etcd.sha256"
