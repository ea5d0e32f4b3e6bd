#include "cmd/runtime/verbs.h"

#include "base/scope.h"
#include "cmd/runtime/readiness.h"
#include "container/notify.h"
#include "linux/program.h"

int cmd_start(struct runtime *runtime, int argc, char **argv, struct error *err) {
    const struct usage usage = {
        .synopsis = "sandbar-runtime start ID",
        .description = "Runs a created container's process.\n\n"
                       "Example:\n"
                       "  sandbar-runtime start web",
        .min_operands = 1,
        .max_operands = 1,
    };
    AUTO_CONTAINER struct container *container = NULL;
    if (verb_open_container(runtime, &usage, argc, argv, NULL, &container, err) < 0)
        return -err->code;
    if (container_has_services(container) && program_seal_self(runtime->argv, err) < 0)
        return -err->code;
    bool notifies = readiness_host() && container_status(container) == CONTAINER_CREATED;
    AUTO_FD int socket = notifies ? notify_listen(container, err) : -ENOENT;
    if ((socket < 0 && socket != -ENOENT) || container_start(container, err) < 0)
        return -err->code;
    return readiness_await(container, socket, err);
}
