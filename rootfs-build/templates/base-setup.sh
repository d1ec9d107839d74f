# Runs inside the base template, once its packages are installed.
useradd --uid 1000 --create-home --shell /bin/bash --groups sudo user
echo 'user ALL=(ALL:ALL) NOPASSWD: ALL' >/etc/sudoers.d/user
chmod 440 /etc/sudoers.d/user

# A sandbox is its own virtual environment.
cat >/etc/pip.conf <<END
[global]
break-system-packages = true
root-user-action = ignore
disable-pip-version-check = true
END

# The SDKs run every command in a login shell, and Debian's profile starts two programs in each.
# shellcheck disable=SC2016 # these are the profile's expansions
sed -i -e 's/"$(id -u)"/"${EUID:-$(id -u)}"/' \
	-e 's|$(run-parts --list .* /etc/profile.d)|/etc/profile.d/*.sh|' /etc/profile

# Replace what describes the build machine. guest-init gives each sandbox its own identity.
rm -f /etc/apt/sources.list /etc/apt/sources.list.d/* /etc/hostname /etc/resolv.conf /etc/machine-id
rm -f /etc/apt/apt.conf.d/99mmdebstrap /etc/dpkg/dpkg.cfg.d/99mmdebstrap
touch /etc/resolv.conf /etc/machine-id
echo sandbox >/etc/hostname
printf '127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n' >/etc/hosts
cat >/etc/apt/sources.list.d/debian.sources <<END
Types: deb
URIs: http://deb.debian.org/debian
Suites: trixie trixie-updates
Components: main
Signed-By: /usr/share/keyrings/debian-archive-keyring.gpg

Types: deb
URIs: http://deb.debian.org/debian-security
Suites: trixie-security
Components: main
Signed-By: /usr/share/keyrings/debian-archive-keyring.gpg
END
rm -f /var/cache/debconf/*-old /var/lib/dpkg/*-old
