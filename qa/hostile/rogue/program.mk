PROGRAMS += guest-rogue
guest-rogue_DIR := qa/hostile/rogue
