# As kernel-config/host-kernel.sh, from an earlier package.
# shellcheck disable=SC2034 # that recipe reads it
kernel='deb:linux-image-6.12.11*+deb13-amd64'
. kernel-config/host-kernel.sh
