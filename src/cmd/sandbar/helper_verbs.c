/* The verbs that a helper carries out, flags and help included. */
#include "cmd/sandbar/verbs.h"
#include "cmd/store_helper.h"
#include "image/helper.h"
#include "snapshot/snapshot.h"

int cmd_in_image_helper(struct verb_call *call, struct error *err) {
    return store_helper_exec(IMAGE_HELPER, call->argc, call->argv, err);
}

int cmd_snapshot(struct verb_call *call, struct error *err) {
    return store_helper_exec(SNAPSHOT_HELPER, call->argc, call->argv, err);
}
