# Builds the guest kernel: vmlinux, stripped, with its config and System.map.
top=$PWD
mk/debian.py unpack "$WORK" deb:linux-source-6.12
tar -C "$WORK" -xf "$WORK/usr/src/linux-source-6.12.tar.xz"
cd "$WORK/linux-source-6.12"

export KBUILD_BUILD_USER=redoubt KBUILD_BUILD_HOST=redoubt KBUILD_BUILD_VERSION=1
KBUILD_BUILD_TIMESTAMP=$(date -ur Makefile)
export KBUILD_BUILD_TIMESTAMP

# Changes the one line of a file that matches.
change() {
	local file=$1 line=$2 command=$3

	[[ $(grep -c "$line" "$file") == 1 ]]
	sed -i "/$line/$command" "$file"
}

# This hook only logs, but a driver that has it gets a watchdog that wakes an idle guest every
# 5 seconds, and no setting stops that.
change drivers/net/virtio_net.c '\.ndo_tx_timeout' 's/= \(.*\),/= 0 ? \1 : NULL,/'

# Memory that has been free since the boot has no page on the host, so it counts as reported. If not,
# each clone would go through all of it, 2 seconds after its start. The mark is then there before
# the balloon is, and so has to be cleared even without one.
change mm/page_alloc.c '^\s__free_pages_ok(page, order, FPI_TO_TAIL);' \
	'a if (context == MEMINIT_EARLY && order == MAX_PAGE_ORDER && PageBuddy(page)) __SetPageReported(page);'
change mm/page_alloc.c 'if (page_reported(page))' 's/page_reported/PageReported/'

make allnoconfig KCONFIG_ALLCONFIG="$top/kernel-config/guest.config"
"$top/kernel-config/check-options" .config "$top/kernel-config/guest.config"
make -j"$JOBS" vmlinux

strip -o "$OUT/vmlinux" vmlinux
cp .config "$OUT/config"
cp System.map "$OUT"
