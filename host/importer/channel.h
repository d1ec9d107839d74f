/*
 * channel.h - how libext2fs reaches the image. Its own way opens a path, and asks about devices.
 */
#pragma once

#include <ext2fs/ext2fs.h>

/* The name to give ext2fs_initialize() is a descriptor's number, which is left open. */
extern struct struct_io_manager channel_manager;
