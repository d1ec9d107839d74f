/*
 * upload.h - POST of envd's /files.
 */
#pragma once

#include "request.h"

int upload_begin(struct request *req, struct error *err);
