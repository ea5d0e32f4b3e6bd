/* keeper.h: a child that launches a native sandbox and holds it. A launch cannot be broken off, and
 * moves an ordinary user into a user namespace, so the session does not launch by itself. The
 * sandbox is removed when either of the two dies. */
#pragma once

#include "backend/backend.h"

#include <sys/types.h>

struct keeper {
    pid_t pid;
    int socket;
};

/* Sets the place's stream and name, or `lacks_plugin`. Fails as a backend's start does. */
int keeper_start(const struct place_request *request, struct keeper *keeper, struct place *place,
                 struct error *err);
/* Ends the sandbox's processes, and keeps its files unless it has `auto_remove`. */
int keeper_halt(const struct keeper *keeper, struct error *err);
/* Removes the sandbox, and reaps the keeper. */
int keeper_finish(struct keeper *keeper, struct error *err);
