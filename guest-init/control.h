/*
 * control.h - the lasting stream on which the host renews, configures and quiesces the guest.
 */
#pragma once

/* Takes over the non-blocking `fd`. */
void control_accept(int fd);
