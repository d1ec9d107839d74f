PROGRAMS += supervisor
supervisor_DIR := host/supervisor
supervisor_LIBS := crypto sqlite3 bpf elf z zstd

$(addprefix build/unit/host/supervisor/,datapath_test.o proxy_route_test.o): | build/bpf/network.bpf.o
