# The public roots that egress verifies servers against: Mozilla's, as Debian ships them.
mk/debian.py unpack "$WORK/package" deb:ca-certificates
awk 1 "$WORK"/package/usr/share/ca-certificates/mozilla/*.crt >"$OUT/roots.pem"
