# The benchmarks' peers, as Debian built them, with the libraries that their loader asks for.
mapfile -t libraries < <(mk/debian.py closure crun qemu-system-x86 | grep -E '^deb:z?lib')
mk/debian.py unpack "$WORK" deb:crun deb:runsc deb:qemu-system-x86 deb:qemu-system-data \
	"${libraries[@]}"

folder=usr/lib/x86_64-linux-gnu
loader=$WORK/$folder/ld-linux-x86-64.so.2
install -D -t "$OUT/root/usr/bin" "$WORK"/usr/bin/{crun,runsc,qemu-system-x86_64}
install -D -t "$OUT/root/usr/share/qemu" "$WORK/usr/share/qemu/qboot.rom"
install -D -t "$OUT/root/lib64" "$loader"
for program in crun qemu-system-x86_64; do
	"$loader" --library-path "$WORK/$folder" --list "$WORK/usr/bin/$program"
done | awk '$2 == "=>" && $1 !~ /ld-linux/ { print $1 }' | sort -u |
	xargs -I{} install -D -t "$OUT/root/$folder" "$WORK/$folder/{}"
