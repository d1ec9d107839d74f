PROGRAMS += init
init_DIR := host/init
