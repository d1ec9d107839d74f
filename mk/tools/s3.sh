# A real S3 server, for the tests of clusters: conda-forge's SeaweedFS.
if ! command -v micromamba; then
	echo "The tests of clusters need micromamba, to install an S3 server."
	exit 1
fi
micromamba create --yes --root-prefix "$WORK" --prefix "$WORK/conda" --no-deps \
	--override-channels --channel conda-forge "seaweedfs=4.18"
cp "$WORK/conda/bin/weed" "$OUT"
"$OUT/weed" version
