#include "dockerapi/target.h"

#include <errno.h>

int api_open_target(struct api_call *call, struct sandbox *sandbox, struct error *err) {
    int result = sandbox_open(call->home, call->target, sandbox, err);
    return result == -ENOENT ? error_set(err, ENOENT, "No such container: %s", call->target)
                             : result;
}
