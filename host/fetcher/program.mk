PROGRAMS += fetcher
fetcher_DIR := host/fetcher
fetcher_LIBS := curl ssl crypto jansson archive z zstd resolv
fetcher_BORROWS := host/api/text.c host/egress/dns.c host/importer/platform.c

build/unit/fetcher.a: $(fetcher_BORROWS:%.c=build/unit/%.o)
