/* standalone.h: a supervisor with no owner, which only keeps the services of an engine's container.
 * They get its own user, folder and environment. */
#pragma once

#include "supervisor/supervisor.h"

/* Once all are ready, writes a line to stdout and closes that and stderr. A failure is explained on
 * stderr, and the supervisor then exits with 125. */
int standalone_start(struct supervisor *supervisor, struct error *err);
