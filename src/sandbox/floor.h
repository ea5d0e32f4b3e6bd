/* floor.h: holds a sandbox to the host's floor, when it is made and at each later start. */
#pragma once

#include "sandbox/config.h"

/* `config` is complete. The error names the flag. */
int sandbox_check_floor(const struct sandbox_config *config, struct error *err);
