/*
 * transfer.h - a file as the body of a request that has been begun, or of its reply.
 * These stream, so memory does not grow with the file.
 */
#pragma once

#include <sys/types.h>

#include "http.h"

int transfer_send(struct http *http, int fd, struct error *err);
int transfer_receive(struct http *http, int fd, struct error *err);
/*
 * `to` is replaced only once all has come, so a broken transfer leaves no short file. But if the
 * user `named` it, and it is a link or a device, it is written to.
 */
int transfer_save(struct http *http, const char *to, mode_t mode, bool named, struct error *err);
