# Debian's kernel: vmlinuz and microcode.cpio; under boot/ the drivers of boot.modules; and under
# root/ those of host.modules too. Another recipe may set $kernel and source this one.
top=$PWD
mk/debian.py unpack "$WORK" "${kernel:-deb:linux-image-6.12.*+deb13-amd64}" \
	deb:amd64-microcode deb:intel-microcode deb:firmware-bnx2 deb:firmware-bnx2x \
	deb:firmware-intel-misc deb:firmware-linux-free deb:firmware-misc-nonfree deb:firmware-qlogic \
	deb:firmware-realtek
release=$(ls "$WORK/usr/lib/modules")
kernel-config/check-options "$WORK/boot/config-$release" kernel-config/host.config
cp "$WORK/boot/vmlinuz-$release" "$OUT/vmlinuz"
cp "$WORK/boot/config-$release" "$OUT/config"
echo "$release" >"$OUT/release"
depmod --basedir "$WORK/usr" "$release"
cd "$WORK/usr"

listed() {
	(cd "$top/kernel-config" && grep -hv '^#' "$@")
}

# gather FOLDER LIST...
gather() {
	local to=$1 name

	shift
	listed "$@" | xargs modprobe --config /dev/null --dirname "$WORK/usr" \
		--set-version "$release" --all --show-depends |
		awk '$1 == "insmod" { print $2 }' | sort -u | xargs realpath --relative-to=. >"$WORK/needed"
	mkdir "$to"
	xargs cp --parents -t "$to" "lib/modules/$release"/modules.{order,builtin,builtin.modinfo} \
		<"$WORK/needed"
	depmod --basedir "$to" "$release"
	rm "$to/lib/modules/$release"/*.bin # BusyBox reads the text files
	for name in $(sed 's|^|./|' "$WORK/needed" | xargs modinfo --field firmware | sort -u); do
		mkdir -p "$(dirname "$to/lib/firmware/$name")"
		xz --check=crc32 --threads=1 <"lib/firmware/$name" >"$to/lib/firmware/$name.xz"
	done
}

gather "$OUT/boot" boot.modules
gather "$OUT/root" boot.modules host.modules

# The kernel looks for these before it can decompress anything. Processors of a family share files.
early=$WORK/early/kernel/x86/microcode
mkdir -p "$early"
cd lib/firmware
for vendor in amd:AuthenticAMD intel:GenuineIntel; do
	# shellcheck disable=SC2046 # they are patterns
	sha256sum $(listed host.microcode | xargs -n1 | grep "^${vendor%:*}-") | LC_ALL=C sort |
		awk '!seen[$1]++ { print $2 }' | xargs cat >"$early/${vendor#*:}.bin"
done
fakeroot "$top/rootfs-build/pack" "$WORK/early" >"$OUT/microcode.cpio"
