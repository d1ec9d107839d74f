# The bill of materials, plain and compressed. The first input holds the version.
/usr/bin/python3 -m image.sbom "$(<"$1")" >"$OUT/redoubt.spdx.json"
gzip --keep --no-name --best "$OUT/redoubt.spdx.json"
