/*
 * content.h - a call of the content API, from api.
 */
#pragma once

#include "client.h"

frame_fn content_serve;
