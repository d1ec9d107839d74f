# QEMU 10 or later: with Debian 12's 7.2, nested guests can crash the appliance's kernel.
if dpkg --compare-versions "$(dpkg-query -Wf '${Version}' qemu-system-x86)" ge 1:10; then
	ln -s /usr/bin/qemu-system-x86_64 "$OUT"
	exit
fi

# Without its own display modules it finds those of 7.2, and complains at every start.
mk/debian.py unpack "$OUT" deb:qemu-system-x86/bookworm-backports \
	deb:qemu-system-common/bookworm-backports deb:qemu-system-data/bookworm-backports \
	deb:qemu-system-modules-opengl/bookworm-backports \
	deb:qemu-system-modules-spice/bookworm-backports deb:seabios/bookworm-backports

cat >"$OUT/qemu-system-x86_64" <<END
#!/bin/sh
export QEMU_MODULE_DIR='$OUT/usr/lib/x86_64-linux-gnu/qemu'
exec '$OUT/usr/bin/qemu-system-x86_64' -L '$OUT/usr/share/qemu' -L '$OUT/usr/share/seabios' \\
	-L /usr/lib/ipxe/qemu "\$@"
END
chmod +x "$OUT/qemu-system-x86_64"
"$OUT/qemu-system-x86_64" --version
