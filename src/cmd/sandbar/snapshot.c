#include "cmd/sandbar/verbs.h"
#include "image/helper.h"

int cmd_snapshot(int argc, char **argv, struct error *err) {
    return image_helper_exec(argc, argv, err);
}
