# BusyBox: its default features, but only the applets that busybox.applets names.
. rootfs-build/sysroot/common.sh
enter src:busybox
grep -v '^#' "$top/rootfs-build/sysroot/busybox.applets" | xargs -n1 | tr '[:lower:]' '[:upper:]' |
	sort >applets.wanted
grep -rhoP '^//applet:\s*IF_\K\w+' . | sort -u | comm -23 - applets.wanted >options.off
printf '%s\n' MODPROBE_SMALL FEATURE_SUID FEATURE_UTMP FEATURE_NTPD_SERVER FEATURE_WGET_HTTPS \
	FEATURE_WGET_OPENSSL SHA{1,256}_HWACCEL >>options.off

# Without MODPROBE_SMALL, modprobe knows no aliases and takes no options unless it is told to.
printf '%s\n' FEATURE_BLKID_TYPE FEATURE_MODUTILS_ALIAS FEATURE_CMDLINE_MODULE_OPTIONS |
	cat - applets.wanted >options.on

export KCONFIG_NOTIMESTAMP=1
make defconfig
sed 's/.*/s|^CONFIG_&=y|# CONFIG_& is not set|/' options.off | sed -i -f - .config
sed 's/.*/s|^# CONFIG_& is not set|CONFIG_&=y|/' options.on | sed -i -f - .config
make oldconfig < <(yes '')
sed 's/.*/CONFIG_&=y/' options.on | "$top/kernel-config/check-options" .config -

make CC="$CC" LD=ld busybox
install -D busybox "$OUT/bin/busybox"
