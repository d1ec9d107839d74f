# The boot loaders: isolinux for BIOS and systemd-boot and its stub for UEFI.
mk/debian.py unpack "$WORK" deb:isolinux deb:syslinux-common deb:systemd-boot-efi
cd "$WORK/usr/lib"
cp ISOLINUX/{isolinux.bin,isohdpfx.bin} syslinux/modules/bios/ldlinux.c32 \
	systemd/boot/efi/{systemd-bootx64.efi,linuxx64.efi.stub} "$OUT"
