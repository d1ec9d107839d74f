# Node, at a version that the newest JS SDK supports: the machine's own, or else conda-forge's.
oldest=22.19
PATH=${PATH//"$PWD/build/tools/bin:"/}

mkdir "$OUT/bin"
if version=$(node --version) && dpkg --compare-versions "${version#v}" ge "$oldest"; then
	ln -s "$(command -v node)" "$(command -v npm)" "$OUT/bin"
elif command -v micromamba; then
	micromamba create --yes --root-prefix "$WORK" --prefix "$OUT/conda" \
		--override-channels --channel conda-forge "nodejs>=$oldest,<23"
	ln -s "$OUT"/conda/bin/{node,npm} "$OUT/bin"
else
	echo "The JS SDK's tests need Node $oldest or later on PATH, or micromamba to install it."
	exit 1
fi
"$OUT/bin/node" --version
