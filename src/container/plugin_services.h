/* plugin_services.h: the supervisor that runs a container's plugins' services. It enters as an exec
 * does, so it is confined as the container's process is, and is no child of that process. */
#pragma once

#include "container/store.h"

/* For a container whose process has yet to run its program. Returns once all are ready: with the
 * supervisor's pid, which is the caller's child, or with 0 if there are no services. */
pid_t plugin_services_start(struct container *container, struct error *err);
/* Kills and reaps it. Until then, the container's pid namespace cannot end. */
void plugin_services_abandon(pid_t supervisor);
