/*
 * envd_process.h - the methods of process.Process. See rpc.h for how they are called.
 */
#pragma once

#include "request.h"

step_fn envd_process_start, envd_process_connect, envd_process_list;
step_fn envd_process_send_input, envd_process_stream_input, envd_process_close_stdin;
step_fn envd_process_send_signal, envd_process_update;
