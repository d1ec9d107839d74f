# The tools that run the product and its tests: QEMU, Python and Node, with the official SDKs.

$(eval $(call cached,qemu,mk/tools/qemu.sh))
$(eval $(call cached,node,mk/tools/node.sh))
$(eval $(call cached,s3,mk/tools/s3.sh))
$(eval $(call cached,venv,mk/tools/venv.sh qa/requirements.txt))
$(eval $(call cached,oldest-sdk,mk/tools/oldest-sdk.sh build/cache/venv qa/requirements-oldest.txt))
$(eval $(call cached,node-modules,mk/tools/node-modules.sh build/cache/node qa/package.json \
	qa/package-lock.json))

$(eval $(call linked,build/tools/bin/qemu-system-x86_64,qemu,qemu-system-x86_64))
$(eval $(call linked,build/tools/bin/node,node,bin/node))
$(eval $(call linked,build/tools/bin/npm,node,bin/npm))
$(eval $(call linked,build/tools/bin/weed,s3,weed))
$(eval $(call linked,build/venv,venv))
$(eval $(call linked,build/oldest-sdk,oldest-sdk))
$(eval $(call linked,qa/node_modules,node-modules,node_modules))
$(eval $(call linked,node_modules,node-modules,node_modules))
qa/node_modules node_modules: | build/tools/bin/node build/tools/bin/npm

.PHONY: tools
tools: build/tools/bin/qemu-system-x86_64 build/tools/bin/weed build/venv build/oldest-sdk qa/node_modules
