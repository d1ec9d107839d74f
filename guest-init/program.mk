PROGRAMS += guest-init
guest-init_DIR := guest-init
