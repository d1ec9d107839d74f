/*
 * hello.c - the one program of the tests' image that has no shell.
 */
#include <stdio.h>

int main(void)
{
	return puts("hello") < 0;
}
