# The code-interpreter-v1 template: our server on top of interpreter-packages.sh. As base.sh.
packages=$1 source=rootfs-build/templates/interpreter ours=$WORK/ours
package=$ours/usr/lib/python3/dist-packages/redoubt_interpreter
umask 022

for file in "${@:4}"; do
	[[ $file == *.c ]] || install -D -m 644 "$file" "$package/${file#"$source"/}"
done
gcc -Wall -Wextra -Werror -O2 -s -shared -fPIC -nostdlib "$source/kernels/node/reseed.c" \
	-o "$package/kernels/node/reseed.node"
install -D "$3" "$ours/usr/bin/code-interpreter"
# Templates written for E2B name this as their start command.
mkdir -p "$ours/root/.jupyter"
ln -s /usr/bin/code-interpreter "$ours/root/.jupyter/start-up.sh"

# kernelspec LANGUAGE ARGUMENTS - ARGUMENTS are Python's, as JSON.
kernelspec() {
	install -D -m 644 /dev/stdin "$ours/usr/share/jupyter/kernels/$1/kernel.json" <<END
{
  "display_name": "$1",
  "language": "$1",
  "argv": ["/usr/bin/python3", $2, "{connection_file}"],
  "metadata": {"redoubt": 1}
}
END
}

kernelspec python '"-P", "-m", "redoubt_interpreter.kernels.python"'
for language in javascript typescript bash; do
	kernelspec $language "\"-I\", \"-m\", \"redoubt_interpreter.kernels.bridge\", \"$language\""
done

# Only files are added, so that the folders which exist keep their modes.
cp --reflink=auto "$packages/root.tar" "$WORK/root.tar"
(cd "$ours" && find . ! -type d | sort | tar -rf "$WORK/root.tar" --owner=0 --group=0 -T -)
cp "$packages/dpkg-status" "$OUT"

fakeroot rootfs-build/templates/make-image "$WORK/root.tar" "$WORK/root" "$OUT/image.ext4"
sha256sum <"$OUT/image.ext4" | cut -d' ' -f1 >"$OUT/sha256"
zstd -q -6 -T"$JOBS" --rm "$OUT/image.ext4"
