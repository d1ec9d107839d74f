PROGRAMS += importer
importer_DIR := host/importer
importer_LIBS := archive com_err crypto ext2fs jansson z zstd
# Without this, libext2fs's header does not include what it needs.
importer_CFLAGS := -DHAVE_SYS_TYPES_H
