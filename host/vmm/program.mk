PROGRAMS += vmm
vmm_DIR := host/vmm
