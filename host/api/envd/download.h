/*
 * download.h - GET and HEAD of envd's /files.
 */
#pragma once

#include "request.h"

int download_begin(struct request *req, struct error *err);
