/* The verbs that sandbar-image carries out, flags and help included. */
#include "cmd/sandbar/verbs.h"
#include "image/helper.h"

int cmd_in_image_helper(struct verb_call *call, struct error *err) {
    return image_helper_exec(call->argc, call->argv, err);
}
