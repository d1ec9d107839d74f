/*
 * link.h - the socket to the supervisor: orders come in, and a record of each decision goes out.
 */
#pragma once

#include "team.h"

#define LINK_BACKLOG_MAX 4096 /* records */

/*
 * Takes `fd`. `roots` are the public roots in PEM, and must last. `on_whole` is called once, when
 * guests may be served. When the supervisor goes, or says what makes no sense, the loop is quit.
 */
int link_open(int fd, const char *roots, void (*on_whole)(void), struct error *err);
void link_close(void);
/* Carries out the orders that wait. Any activity may end. */
void link_drain(void);

/* False if the supervisor is too far behind: it must then be refused, and is counted as such. */
bool link_record(const struct guest *guest, const struct control_flow *flow);
bool link_can_record(void);

/* Fills a text of a record, cutting it to fit and putting '?' for what is not printable. */
void link_note(char *field, size_t size, const char *text, size_t len);
#define LINK_NOTE(array, text) link_note(array, sizeof(array), text, strlen(text))
