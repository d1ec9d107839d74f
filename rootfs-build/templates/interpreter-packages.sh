# The code interpreter's packages, without its server: root.tar and dpkg-status.
packages=(
	bash curl git iproute2 less nodejs npm procps python-is-python3 python3 python3-pip
	python3-venv tzdata unzip xz-utils
	esbuild node-acorn python3-h11 python3-ipykernel python3-matplotlib python3-munkres
	python3-numpy python3-pandas python3-pil python3-zmq
)

# Debian requires these for a debugger, completion, windows and font design: 200 MiB that no cell
# needs. A package that claims to provide them keeps them out, and apt still installs any by name.
install -d -m 755 "$WORK/omitted/DEBIAN"
cat >"$WORK/omitted/DEBIAN/control" <<END
Package: redoubt-omitted
Version: 1
Architecture: all
Maintainer: Redoubt
Provides: libjs-jquery-ui, python3-debugpy, python3-jedi (= 99), python3-pil.imagetk, python3-sympy,
 unicode-data (= 99)
Description: stands in for dependencies that the code interpreter does not use
END
dpkg-deb --root-owner-group --build "$WORK/omitted" "$WORK/omitted.deb"

# shellcheck disable=SC2016 # mmdebstrap expands a hook's $1
rootfs-build/templates/bootstrap "$OUT/root.tar" --include="${packages[*]}" \
	--essential-hook="upload $WORK/omitted.deb /omitted.deb" \
	--essential-hook='chroot "$1" dpkg --install /omitted.deb && rm "$1/omitted.deb"' \
	--customize-hook='rm -rf "$1"/usr/lib/python3/dist-packages/pandas/tests' \
	--customize-hook='rm -rf "$1"/usr/lib/python3/dist-packages/matplotlib/tests' \
	--customize-hook='HOME=/root chroot "$1" python3 -c "import matplotlib.font_manager"' \
	--customize-hook="download /var/lib/dpkg/status $OUT/dpkg-status"
