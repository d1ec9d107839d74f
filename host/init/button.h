/*
 * button.h - the power button.
 */
#pragma once

/* Listens to every input device that has a power key, in place of those of an earlier scan. */
void button_scan(void (*pressed)(void));
