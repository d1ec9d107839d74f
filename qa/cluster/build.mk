# Bare nodes: the appliance's own programs as processes of this machine. bare/shims.c has what differs.

bare_DIR := qa/cluster/bare
bare_FILES := $(wildcard $(bare_DIR)/*.[ch])
bare_SHIMS := $(patsubst %,-Xlinker --wrap=%,file_set jail_spawn pressure_setup prlimit status_check)
$(eval $(call lint_module,bare))
$(foreach tree,obj lint,build/$(tree)/$(bare_DIR)/%): module_flags = -Ihost/init
include $(wildcard build/*/$(bare_DIR)/*.d build/unit/host/supervisor/main.d)

build/bare/init: $(patsubst %,build/obj/$(bare_DIR)/%.o,init shims) \
		$(filter-out %/main.o %/network.o,$(init_OBJECTS)) build/obj/lib.a
	$(call begin,LD)
	$(MUSL_CC) $(LINK) $(bare_SHIMS) $^ $(call libraries,init) -o $(new)
	$(publish)

build/bare/supervisor: build/unit/$(bare_DIR)/shims.o build/unit/host/supervisor/main.o \
		build/unit/supervisor.a build/unit/lib.a
	$(call begin,LD)
	$(GLIBC_CC) $(SANITIZE) $(bare_SHIMS) $^ $(call libraries,supervisor) -lm -o $(new)
	$(publish)

.PHONY: bare-nodes
bare-nodes: build/bare/init build/bare/supervisor build/host/initrd build/bin/redoubt \
	build/tools/bin/weed
test soak: build/bare/init build/bare/supervisor build/tools/bin/weed
lint: lint-bare
format: format-bare
