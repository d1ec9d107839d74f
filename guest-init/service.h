/*
 * service.h - hands each call to the code for its request.
 */
#pragma once

/* Takes over the non-blocking `fd`. */
void service_accept(int fd);
