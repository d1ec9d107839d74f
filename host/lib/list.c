/*
 * list.c - linking, unlinking and walking.
 */
#include "lib/list.h"

void list_append(struct link *head, struct link *item)
{
	item->prev = head->prev;
	item->next = head;
	head->prev->next = item;
	head->prev = item;
}

void list_remove(struct link *item)
{
	item->prev->next = item->next;
	item->next->prev = item->prev;
	list_init(item);
}

void *list_after(const struct link *head, const struct link *link, size_t offset)
{
	return link->next == head ? NULL : (char *)link->next - offset;
}
