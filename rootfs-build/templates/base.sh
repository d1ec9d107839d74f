# The base template: image.ext4, its compressed copy and its SHA-256.
packages=(
	bash ca-certificates curl git iproute2 less netbase nodejs npm passwd procps
	python-is-python3 python3 python3-pip python3-venv sudo tzdata unzip xz-utils
)

# The empty environment keeps this machine's settings out of the packages' scripts.
# shellcheck disable=SC2016 # mmdebstrap expands a hook's $1
mk/debian.py sources | env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C.UTF-8 \
	${http_proxy:+"http_proxy=$http_proxy"} \
	mmdebstrap --variant=minbase --format=tar --include="${packages[*]}" \
	--keyring=/usr/share/keyrings/debian-archive-keyring.gpg \
	--aptopt='Acquire::Retries "3"' \
	--dpkgopt=force-unsafe-io \
	--dpkgopt='path-exclude=/usr/share/'{doc,info,locale,man}'/*' \
	--dpkgopt='path-include=/usr/share/doc/*/copyright' \
	--dpkgopt='path-include=/usr/share/man/man[1-9]' \
	--customize-hook="upload rootfs-build/templates/base-setup.sh /setup.sh" \
	--customize-hook='chroot "$1" sh -eu /setup.sh && rm "$1/setup.sh"' \
	--customize-hook="download /var/lib/dpkg/status $OUT/dpkg-status" \
	trixie "$WORK/root.tar" -

fakeroot rootfs-build/templates/make-image "$WORK/root.tar" "$WORK/root" "$OUT/image.ext4"
sha256sum <"$OUT/image.ext4" | cut -d' ' -f1 >"$OUT/sha256"
zstd -q -9 -T"$JOBS" "$OUT/image.ext4"
