PROGRAMS += volume
volume_DIR := host/volume
volume_LIBS := sqlite3
