/* host_mounts.h: the mounts of a create request, held to the folders that the operator allows. */
#pragma once

#include "dockerapi/call.h"

struct host_mounts {
    struct strings binds;
    const struct json *mounts;
    struct string_map tmpfs;
    uint64_t shm_size;
};

/* Each replaces what the host's defaults mount at the same place. A missing source of one of
 * `binds` is made, as Docker does. */
int host_mounts_apply(struct api_call *call, const struct host_mounts *wanted,
                      struct sandbox_config *config, struct error *err);
/* EPERM unless `real`, which has no link in it, is in an allowed folder. */
int host_mounts_check(const struct api_call *call, const char *real, const char *given,
                      struct error *err);
