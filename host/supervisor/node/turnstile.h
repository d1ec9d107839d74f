/*
 * turnstile.h - lets so many threads in at once, and has the rest wait.
 */
#pragma once

#include <pthread.h>

struct turnstile {
	unsigned places; /* that are free */
	pthread_mutex_t lock;
	pthread_cond_t freed;
};

#define TURNSTILE(places) { places, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER }

static inline struct turnstile *turnstile_enter(struct turnstile *turnstile)
{
	pthread_mutex_lock(&turnstile->lock);
	while (!turnstile->places)
		pthread_cond_wait(&turnstile->freed, &turnstile->lock);
	turnstile->places--;
	pthread_mutex_unlock(&turnstile->lock);
	return turnstile;
}

/* Any thread may give a place back. */
static inline void turnstile_leave(struct turnstile *turnstile)
{
	pthread_mutex_lock(&turnstile->lock);
	turnstile->places++;
	pthread_cond_signal(&turnstile->freed);
	pthread_mutex_unlock(&turnstile->lock);
}

static inline void drop_place(struct turnstile **turnstile)
{
	turnstile_leave(*turnstile);
}

#define AUTO_PLACE __attribute__((cleanup(drop_place), unused))
