PROGRAMS += egress
egress_DIR := host/egress
egress_LIBS := ssl crypto llhttp resolv
egress_BORROWS := host/api/pairs.c

build/unit/egress.a: $(egress_BORROWS:%.c=build/unit/%.o)
