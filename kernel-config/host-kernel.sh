# Debian's kernel: vmlinuz, and under root/ the modules that host.modules asks for.
mk/debian.py unpack "$WORK" 'deb:linux-image-6.12.*+deb13-amd64'
release=$(ls "$WORK/usr/lib/modules")
kernel-config/check-options "$WORK/boot/config-$release" kernel-config/host.config
cp "$WORK/boot/vmlinuz-$release" "$OUT/vmlinuz"
cp "$WORK/boot/config-$release" "$OUT/config"

depmod --basedir "$WORK/usr" "$release"
grep -v '^#' kernel-config/host.modules |
	xargs modprobe --config /dev/null --dirname "$WORK/usr" --set-version "$release" \
		--all --show-depends >"$WORK/needed"

mkdir "$OUT/root"
cd "$WORK/usr"
awk '$1 == "insmod" { print $2 }' "$WORK/needed" | sort -u | xargs realpath --relative-to=. |
	xargs cp --parents -t "$OUT/root" "lib/modules/$release"/modules.{order,builtin,builtin.modinfo}
depmod --basedir "$OUT/root" "$release"
rm "$OUT/root/lib/modules/$release"/*.bin # BusyBox reads the text files
