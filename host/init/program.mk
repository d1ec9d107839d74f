PROGRAMS += init
init_DIR := host/init
init_LIBS := blkid crypto zstd
