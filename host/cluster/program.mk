PROGRAMS += cluster
cluster_DIR := host/cluster
cluster_LIBS := curl ssl crypto jansson zstd resolv
cluster_BORROWS := host/fetcher/lookup.c host/egress/dns.c

build/unit/cluster.a: $(cluster_BORROWS:%.c=build/unit/%.o)
