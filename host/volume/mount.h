/*
 * mount.h - a stream from a guest's mount.
 */
#pragma once

#include "client.h"

frame_fn mount_serve;
