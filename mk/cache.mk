# What is slow to build lives outside the checkout: see mk/cached.

# A link is only as good as its entry, and the cache may have been emptied.
$(shell find build node_modules {qa,host/console}/node_modules -maxdepth 3 -xtype l -delete 2>/dev/null)

build/packages: mk/packages.txt
	mk/install-packages $$(grep -v '^#' $<)
	mkdir -p $(@D)
	touch $@

# $(call cached,NAME,RECIPE INPUT...) is the rule for build/cache/NAME.
define cached
build/cache/$1: $2 mk/debian.lock | build/packages
	mk/cached $$@ $(strip $2)
endef

# $(call linked,PATH,NAME,FILE) is the rule that gives FILE of build/cache/NAME a stable PATH.
# A link that is already right keeps its time, so nothing is compiled again.
define linked
$1: build/cache/$2
	mkdir -p $$(@D)
	target=$$$$(realpath $$<)$(addprefix /,$3); \
	[[ $$$$(readlink $$@) == "$$$$target" ]] || ln -sfn "$$$$target" $$@
endef
