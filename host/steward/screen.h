/*
 * screen.h - what a console shows when nobody is using it.
 */
#pragma once

/* Keeps the status on the terminal that is standard output, until Enter is pressed. */
void screen_show_until_enter(void);
