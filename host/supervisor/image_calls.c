/*
 * image_calls.c - requests about a team's catalogue of images.
 * Runs in: supervisor.
 */
#include "event.h"
#include "handlers.h"
#include "image_store.h"

struct removal {
	struct image_change change;
	struct call *call;
};

static const char *reference_of(struct call *call)
{
	TEXT_SEAL(call->request.image.reference);
	return call->request.image.reference;
}

static void answer(void *call, struct image *image, const struct error *failure)
{
	if (failure)
		call_fail(call, failure);
	else
		call_done(call, &(struct control_reply){ .image = image->info }, &image->config,
			  -1);
}

int image_call_list(struct call *call, UNUSED struct error *err)
{
	const struct link *images = image_catalogue_of(call->key.team_id);

	LIST_EACH(image, images, struct image, link)
		call_item(call, &(struct control_reply){ .image = image->info }, NULL);
	call_done(call, NULL, NULL, -1);
	return 0;
}

int image_call_get(struct call *call, struct error *err)
{
	struct image *image = image_find(call->key.team_id, reference_of(call), err);

	if (!image)
		return -1;
	answer(call, image, NULL);
	return 0;
}

int image_call_import(struct call *call, struct error *err)
{
	const char *name = reference_of(call);
	const struct image_order order = { call->key.team_id,
					   call->key.id,
					   call->fd,
					   .name = *name ? name : NULL,
					   .ends_with_sender = true,
					   .done = answer,
					   .context = call };

	return image_import_start(&order, err) ? 0 : -1;
}

static void on_removed(struct image_change *change, const struct error *failure)
{
	AUTO_FREE struct removal *removal = CONTAINER_OF(change, struct removal, change);
	const struct control_key *key = &removal->call->key;

	if (!failure)
		event_emit((struct event_source){ key->team_id, key->id, key->team_id, false },
			   "image.deleted", "%s", change->images[0]->info.name);
	answer(removal->call, change->images[0], failure);
	image_release(change->images[0]);
}

int image_call_delete(struct call *call, struct error *err)
{
	struct image *image = image_catalogue_find_one(call->key.team_id, reference_of(call), err);
	struct removal *removal;

	if (!image)
		return -1;
	removal = xcalloc(1, sizeof(*removal));
	removal->call = call;
	removal->change = (struct image_change){
		{ image_hold(image) }, .count = 1, .is_removal = true, .fd = -1, .done = on_removed
	};
	image_store_change(&removal->change);
	return 0;
}
