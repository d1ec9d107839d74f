# The web console: TypeScript, bundled and packed into the one file that api serves it from.

$(eval $(call cached,console-modules,host/console/modules.sh host/console/package.json \
	host/console/package-lock.json))
$(eval $(call linked,host/console/node_modules,console-modules,node_modules))

CONSOLE_SOURCES := $(call under,host/console,%.ts %.tsx %.css %.html %.svg)

build/console.pack: host/console/pack.mjs $(CONSOLE_SOURCES) host/console/node_modules
	$(call begin,PACK)
	node $< $(new)
	$(publish)
