PROGRAMS += supervisor
supervisor_DIR := host/supervisor
supervisor_LIBS := crypto sqlite3 bpf elf z zstd
