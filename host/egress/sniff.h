/*
 * sniff.h - finds the host that a guest means, in the first bytes of its connection.
 */
#pragma once

#include "address.h"
#include "lib/buf.h"

enum sniff_protocol { SNIFF_MORE, SNIFF_OTHER, SNIFF_TLS, SNIFF_HTTP };

/* `name` is left empty unless the bytes give a sound one. */
enum sniff_protocol sniff(const struct buf *bytes, char name[ADDRESS_NAME_SIZE]);
