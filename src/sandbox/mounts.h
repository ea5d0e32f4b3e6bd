/* mounts.h: volumes and tmpfs mounts in Docker's notation. What `out` points to is in `arena`. */
#pragma once

#include "sandbox/config.h"

/* "HOST:TARGET[:ro|rw]". HOST is absolute, or starts with "." and is relative to the current
 * folder. Only a colon separates, so paths may hold commas and blanks. */
int mount_parse_volume(const char *text, struct arena *arena, struct sandbox_mount *out,
                       struct error *err);
/* "TARGET[:OPTION,...]" */
int mount_parse_tmpfs(const char *text, struct arena *arena, struct sandbox_mount *out,
                      struct error *err);

/* Whether `path` is `target` or lies below it, going by the text alone. */
bool mount_covers(const char *target, const char *path);
