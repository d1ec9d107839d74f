# apt repositories, as tars, of what the long tests add to the built-in templates.

# repository NAME TEMPLATE PACKAGE... - leaves out what the template's cache entry has installed.
repository() {
	local wanted

	mapfile -t wanted < <(mk/debian.py closure "${@:3}" |
		grep -vxFf <(sed -n 's/^Package: /deb:/p' "$2/dpkg-status"))
	mk/debian.py copy "$WORK/$1" "${wanted[@]}"
	(cd "$WORK/$1" && dpkg-scanpackages . >Packages)
	tar -C "$WORK/$1" -cf "$OUT/$1.tar" .
}

repository docker "$1" docker.io docker-cli
repository r "$2" r-cran-irkernel
