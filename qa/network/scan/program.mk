PROGRAMS += guest-scan
guest-scan_DIR := qa/network/scan
