/*
 * serial.c - the guest's console, which sends each byte at once into a ring of fixed size.
 * Runs in: vmm. Trusts: `offset` to be below SERIAL_REGISTERS.
 */
#include "serial.h"

#include <linux/serial_reg.h>

#include "lib/file.h"
#include "lib/vmm_protocol.h"

static bool is_divisor(const struct serial *serial, unsigned offset)
{
	return offset < sizeof(serial->state.divisor) &&
	       (serial->state.registers[UART_LCR] & UART_LCR_DLAB);
}

static void announce_room(struct serial *serial)
{
	bool enabled = serial->state.registers[UART_IER] & UART_IER_THRI;

	if (enabled && !serial->state.interrupting)
		irq_raise(&serial->irq);
	serial->state.interrupting = enabled;
}

uint8_t serial_read(struct serial *serial, unsigned offset)
{
	bool interrupting = serial->state.interrupting;

	if (is_divisor(serial, offset))
		return serial->state.divisor[offset];
	switch (offset) {
	case UART_RX:
		return 0;
	case UART_IIR:
		serial->state.interrupting = false;
		return interrupting ? UART_IIR_THRI : UART_IIR_NO_INT;
	case UART_LSR:
		return UART_LSR_TEMT | UART_LSR_THRE;
	case UART_MSR:
		return UART_MSR_DCD | UART_MSR_DSR | UART_MSR_CTS;
	default:
		return serial->state.registers[offset];
	}
}

void serial_write(struct serial *serial, unsigned offset, uint8_t value)
{
	if (is_divisor(serial, offset)) {
		serial->state.divisor[offset] = value;
	} else if (offset == UART_TX) {
		fd_write_at(serial->fd, &value, 1, serial->position++ % VMM_CONSOLE_LEN);
		announce_room(serial);
	} else if (offset == UART_IER) {
		serial->state.registers[UART_IER] = value & 0x0f;
		announce_room(serial);
	} else {
		serial->state.registers[offset] = value;
	}
}
