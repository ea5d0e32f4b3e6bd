/* host_ids.h: the host's ids that a hardened sandbox's users and groups are. */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum { HARDENED_ID_COUNT = 65536 };

/* The first id of a block that no account, group or subordinate range of the host has. It depends
 * only on those and on the sandbox's id, and no file is stored with it. */
int host_ids_choose(const char *sandbox_id, uint32_t *first, struct error *err);
