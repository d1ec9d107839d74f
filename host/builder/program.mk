PROGRAMS += builder
builder_DIR := host/builder
builder_LIBS := archive crypto jansson llhttp z zstd
