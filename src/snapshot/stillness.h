/* stillness.h: keeps a sandbox's files from changing: it is frozen if it runs, and locked. Both end
 * with the caller, however that dies. */
#pragma once

#include "sandbox/store.h"

struct stillness {
    const struct sandbox *sandbox; /* NULL until the rest is set */
    int freeze, root;              /* as from sandbox_freeze(), or -1 if it does not run */
};

/* Opens the sandbox too, so that its config is that of the files. */
int stillness_begin(const struct home *home, const char *reference, struct sandbox *sandbox,
                    struct stillness *stillness, struct error *err);
/* Safe on a zeroed one, after a failure, and twice. */
void stillness_end(struct stillness *stillness);
#define AUTO_STILLNESS __attribute__((cleanup(stillness_end)))
