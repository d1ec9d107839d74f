/*
 * list.h - intrusive, circular, doubly linked lists. A head is a link that belongs to no item.
 */
#pragma once

#include "lib/base.h"

struct link {
	struct link *prev, *next;
};

static inline void list_init(struct link *link)
{
	link->prev = link;
	link->next = link;
}

/* Of a head: it has no items. Of an initialised item: it is in no list. */
static inline bool list_empty(const struct link *link)
{
	return link->next == link;
}

void list_append(struct link *head, struct link *item);
void list_remove(struct link *item);

/* The item after `link`, whose own link is `offset` bytes into it; NULL at the end. */
void *list_after(const struct link *head, const struct link *link, size_t offset);

#define LIST_FIRST(head, type, member) ((type *)list_after(head, head, offsetof(type, member)))

/* The body may remove or free `item`, but no other. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declared, not evaluated */
#define LIST_EACH(item, head, type, member)                                                      \
	for (type *item = LIST_FIRST(head, type, member), *item##_next = NULL;                   \
	     item && (item##_next = list_after(head, &item->member, offsetof(type, member)), 1); \
	     item = item##_next)
/* NOLINTEND(bugprone-macro-parentheses) */
