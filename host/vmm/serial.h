/*
 * serial.h - as much of a 16450 UART as a kernel needs to write its log. Nothing is ever received.
 */
#pragma once

#include "irq.h"
#include "lib/buf.h"

#define SERIAL_REGISTERS 8

/* The caller serialises all calls. */
struct serial {
	struct irq irq;
	int fd; /* gets the output, wrapping at VMM_CONSOLE_LEN */
	uint32_t position;
	struct {
		uint8_t registers[SERIAL_REGISTERS], divisor[2];
		uint8_t interrupting;
	} state;
};

uint8_t serial_read(struct serial *serial, unsigned offset);
void serial_write(struct serial *serial, unsigned offset, uint8_t value);
