PROGRAMS += api
api_DIR := host/api
api_LIBS := ssl crypto jansson llhttp nghttp2 z
