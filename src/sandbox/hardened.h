/* hardened.h: the user namespace of a hardened sandbox, and its root. The namespace's root can
 * neither enter the store nor mount its layers, so the host's root builds a tree for it. */
#pragma once

#include "sandbox/overlay.h"
#include "sandbox/supplement.h"
#include "spec/spec.h"

/* Where the tree goes in the container's first mount namespace: anybody may enter it, and it hides
 * no volume. */
#define HARDENED_STAGE "/sys/kernel"
#define HARDENED_ROOT HARDENED_STAGE "/root"
#define HARDENED_PREFIX HARDENED_STAGE "/prefix"

struct hardened_plan {
    uint32_t first_id; /* on the host */
    const struct overlay *overlay;
    const struct supplement *supplement;
    const char *prefix;
    const struct plugin_set *plugins;
};

/* Returns a detached tree for HARDENED_STAGE. Its layers are id-mapped, so files are stored with
 * the owners that they have inside. */
int hardened_build_tree(const struct hardened_plan *plan, struct error *err);
/* Adds the user namespace, and maps the volumes. */
void hardened_adapt(const struct hardened_plan *plan, const struct sandbox_config *config,
                    struct arena *arena, struct oci_spec *spec);
