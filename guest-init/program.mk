PROGRAMS += guest-init
guest-init_DIR := guest-init
guest-init_LIBS := z
