PROGRAMS += redoubt
redoubt_DIR := clients/cli
redoubt_LIBS := ssl crypto jansson llhttp archive z zstd

# The files that it embeds.
build/obj/clients/cli/agent_kind.o build/unit/clients/cli/agent_kind.o: clients/pi/inside.ts \
	rootfs-build/templates/pi/Dockerfile rootfs-build/templates/opencode/Dockerfile
