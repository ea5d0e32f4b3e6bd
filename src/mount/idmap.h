/* idmap.h: what an id-mapped mount is made with. */
#pragma once

#include "spec/spec.h"

/* Returns a descriptor of a new, empty user namespace with these maps. */
int idmap_make_namespace(struct oci_id_map uids, struct oci_id_map gids, struct error *err);
