PROGRAMS += redoubt
redoubt_DIR := clients/cli
redoubt_LIBS := ssl crypto jansson llhttp
