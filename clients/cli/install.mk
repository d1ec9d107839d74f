# `make install`: the CLI, its manual page and its completions. It needs nothing else of the build.

PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
installed := bin/redoubt share/man/man1/redoubt.1 share/bash-completion/completions/redoubt \
	share/zsh/site-functions/_redoubt share/fish/vendor_completions.d/redoubt.fish
install_path = "$(DESTDIR)$(PREFIX)/$(word $1,$(installed))"

.PHONY: install uninstall
install: build/bin/redoubt
	install -D -s $< $(call install_path,1)
	$< manual | install -D -m 644 /dev/stdin $(call install_path,2)
	$< completion bash | install -D -m 644 /dev/stdin $(call install_path,3)
	$< completion zsh | install -D -m 644 /dev/stdin $(call install_path,4)
	$< completion fish | install -D -m 644 /dev/stdin $(call install_path,5)
	echo "Installed" $(call install_path,1)". Next: redoubt login URL"
	[[ -n "$(DESTDIR)" || :$$PATH: == *":$(PREFIX)/bin:"* ]] || echo "First add $(PREFIX)/bin to PATH."

uninstall:
	rm -f $(foreach place,1 2 3 4 5,$(call install_path,$(place)))
