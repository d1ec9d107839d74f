PROGRAMS += bundle
bundle_DIR := host/bundle
bundle_LIBS := crypto sodium zstd
