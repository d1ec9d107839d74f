# The base template: image.ext4, its compressed copy and its SHA-256.
packages=(
	bash curl git iproute2 less nodejs npm procps
	python-is-python3 python3 python3-pip python3-venv tzdata unzip xz-utils
)

rootfs-build/templates/bootstrap "$WORK/root.tar" --include="${packages[*]}" \
	--customize-hook="download /var/lib/dpkg/status $OUT/dpkg-status"

fakeroot rootfs-build/templates/make-image "$WORK/root.tar" "$WORK/root" "$OUT/image.ext4"
sha256sum <"$OUT/image.ext4" | cut -d' ' -f1 >"$OUT/sha256"
zstd -q -9 -T"$JOBS" "$OUT/image.ext4"
