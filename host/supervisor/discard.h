/*
 * discard.h - deleting in the background. For the event loop's thread.
 */
#pragma once

/* Deletes a file or a saved machine, and then any root image that nothing else uses. */
void discard(const char *path);
