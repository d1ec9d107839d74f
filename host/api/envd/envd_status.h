/*
 * envd_status.h - envd's GET /health, /metrics and /envs.
 */
#pragma once

#include "request.h"

step_fn envd_status_health, envd_status_metrics, envd_status_envs;
