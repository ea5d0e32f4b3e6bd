/* each_sandbox.h: a verb whose operands are sandboxes, and which has no flags. */
#pragma once

#include "sandbox/store.h"

/* `name` is what the user called it. */
typedef int sandbox_action(struct sandbox *sandbox, const char *name, struct error *err);
/* Goes on past a failure, and returns as a verb does. */
int each_sandbox(const char *synopsis, const char *description, sandbox_action *act, int argc,
                 char **argv, struct error *err);
