/* resolve.h: follows a name through a registry's indexes to one image's manifest and config. */
#pragma once

#include "image/config.h"
#include "image/manifest.h"
#include "image/name.h"
#include "registry/progress.h"

struct resolving {
    int lane;
    const struct image_name *name;
    const struct platform *platform; /* NULL for the host's, which only an index must have */
    struct progress *progress;
    struct arena *arena;
};

struct resolved_image {
    struct digest digest; /* of what the name stands for, which may be an index */
    struct manifest manifest;
    const char *config;
    struct image_description description; /* has as many layers as the manifest */
};

int resolve_image(const struct resolving *resolving, struct resolved_image *out, struct error *err);
