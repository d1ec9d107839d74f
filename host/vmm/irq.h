/*
 * irq.h - a device's wire to the interrupt controller. Every interrupt is an edge.
 */
#pragma once

struct irq {
	void (*raise)(void *controller, unsigned pin); /* from any thread */
	void *controller;
	unsigned pin;
};

static inline void irq_raise(const struct irq *irq)
{
	irq->raise(irq->controller, irq->pin);
}
