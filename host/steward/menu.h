/*
 * menu.h - what an operator can do at a console.
 */
#pragma once

/* On the terminal that is standard input and output. */
_Noreturn void menu_serve(void);
