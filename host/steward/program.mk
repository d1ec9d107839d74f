PROGRAMS += steward
steward_DIR := host/steward
steward_LIBS := cryptsetup devmapper json-c tss2 fdisk blkid uuid crypto zstd
