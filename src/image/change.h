/* change.h: the Dockerfile instructions that set an image's config. */
#pragma once

#include "image/image.h"

/* Applies one of ENV, CMD, ENTRYPOINT, WORKDIR, USER and STOPSIGNAL, in either case. What it sets
 * lives in `arena`. */
int image_config_change(struct image_config *config, const char *instruction, struct arena *arena,
                        struct error *err);
