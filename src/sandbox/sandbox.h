/* sandbox.h: what can be done to an existing sandbox, from any process. launcher.h makes one. */
#pragma once

#include "sandbox/store.h"

enum { SANDBOX_STOP_TIMEOUT_MS = 10 * 1000 };

/* Returns a new connection to the supervisor. ENOENT if there is no such sandbox, and ESRCH if it
 * is not running. Given a running sandbox's name, it reads no file. */
int sandbox_connect(const struct home *home, const char *reference, struct error *err);

/* Sends the signal, then SIGKILL after the timeout unless that is negative, and returns once the
 * sandbox is torn down. One that has ended already is no error. */
int sandbox_stop(struct sandbox *sandbox, int signal, int64_t timeout_ms, struct error *err);

/* Removes the sandbox and its files. Without `force`, one that is running is EBUSY. */
int sandbox_remove(struct sandbox *sandbox, bool force, struct error *err);
