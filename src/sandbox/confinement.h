/* confinement.h: the OCI spec that confines a sandbox, with the supervisor as its process. */
#pragma once

#include "sandbox/store.h"
#include "spec/spec.h"

#define SYSCTL_PING_GROUPS "net.ipv4.ping_group_range"

/* What the spec refers to on the host. */
struct confinement_sources {
    const char *id;                 /* names the cgroup */
    bool root_is_complete;          /* it comes with all mounts but the kernel's */
    const char *root;               /* where the overlay will be mounted */
    const char *prefix;             /* the folder for /opt/sandbar */
    struct strings etc_files;       /* in the sandbox's folder */
    struct sandbox_mounts supplied; /* beneath the user's mounts */
};

/* All that `out` points to lives in `arena`, in the sandbox or in `sources`. */
int confinement_build(const struct sandbox *sandbox, const struct confinement_sources *sources,
                      struct arena *arena, struct oci_spec *out, struct error *err);
