/* boot.h: in the monitor, makes a sandbox's container and starts its supervisor. */
#pragma once

#include "container/container.h"
#include "sandbox/store.h"

struct boot {
    struct container *container;
    struct child supervisor;
    int supervisor_socket; /* the supervisor exits when this is closed */
    struct oci_spec spec;
    struct arena arena;
};

/* Returns once the supervisor takes jobs. On failure no process or cgroup is left. */
int boot_start(const struct sandbox *sandbox, struct strings image_layers, struct boot *boot,
               struct error *err);
/* Kills the supervisor unless it has ended, says in `state` how it ended, and removes the
 * container. `state` is filled in on failure too. */
int boot_end(struct boot *boot, struct sandbox_state *state, struct error *err);
