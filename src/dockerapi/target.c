#include "dockerapi/target.h"

#include "dockerapi/container.h"

int api_open_target(struct api_call *call, struct sandbox *sandbox, struct error *err) {
    return api_open_container(call, call->target, sandbox, err);
}
