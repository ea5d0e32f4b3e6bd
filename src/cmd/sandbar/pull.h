/* pull.h: the flag --pull of the verbs that make a sandbox. */
#pragma once

#include "base/error.h"

/* `policy` is missing, always or never. Progress goes to standard error. A folder, an id and the
 * built-in image are never pulled. Call it before home_enter(). */
int pull_by_policy(const char *policy, const char *image, struct error *err);
