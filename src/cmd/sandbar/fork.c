#include "snapshot/fork.h"

#include "base/log.h"
#include "base/text.h"
#include "cmd/sandbar/main_command.h"
#include "cmd/sandbar/sandbox_flags.h"
#include "cmd/sandbar/verbs.h"

#include <errno.h>

#define NOT_GIVEN UINT64_MAX

static void append(struct strings *list, struct strings more, struct arena *arena) {
    struct strings all = { 0 };
    FOR_EACH(item, *list)
        *LIST_ADD(arena, all) = *item;
    FOR_EACH(item, more)
        *LIST_ADD(arena, all) = *item;
    *list = all;
}

/* Adds the twin's labels and mounts to the given ones, unless one of those takes its place. */
static void inherit_lists(const struct sandbox_config *twin, struct sandbox_config *given,
                          struct arena *arena) {
    FOR_EACH(label, twin->labels) {
        bool replaced = false;
        FOR_EACH(other, given->labels)
            replaced |= text_equal(other->key, label->key);
        if (!replaced)
            *LIST_ADD(arena, given->labels) = *label;
    }
    FOR_EACH(mount, twin->mounts) {
        bool replaced = false;
        FOR_EACH(other, given->mounts)
            replaced |= text_equal(other->target, mount->target);
        if (!replaced)
            *LIST_ADD(arena, given->mounts) = *mount;
    }
}

static uint64_t either(uint64_t given, uint64_t inherited) {
    return given == NOT_GIVEN ? inherited : given;
}

/* Adding wins over dropping, so a capability that is dropped now is no longer added. */
static void apply_security(struct sandbox_security *twin, const struct sandbox_security *given,
                           struct arena *arena) {
    struct strings added = { 0 };
    FOR_EACH(name, twin->cap_add) {
        bool dropped = false;
        FOR_EACH(other, given->cap_drop)
            dropped |= text_equal(*other, *name) || text_equal(*other, "ALL");
        if (!dropped)
            *LIST_ADD(arena, added) = *name;
    }
    twin->cap_add = added;
    append(&twin->cap_add, given->cap_add, arena);
    append(&twin->cap_drop, given->cap_drop, arena);
    twin->seccomp = given->seccomp ?: twin->seccomp;
    twin->no_new_privileges |= given->no_new_privileges;
}

static void apply_flags(struct sandbox_config *twin, struct sandbox_config given,
                        struct arena *arena) {
    inherit_lists(twin, &given, arena);
    twin->labels = given.labels;
    twin->mounts = given.mounts;
    append(&twin->environment, given.environment, arena);
    if (given.network > SANDBOX_NETWORK_NONE)
        twin->allow = (struct strings){ 0 };
    append(&twin->allow, given.allow, arena);
    append(&twin->ports, given.ports, arena);
    append(&twin->secret_names, given.secret_names, arena);
    twin->hostname = given.hostname ?: twin->hostname;
    twin->user = given.user ?: twin->user;
    twin->directory = given.directory ?: twin->directory;
    twin->limits.memory = either(given.limits.memory, twin->limits.memory);
    twin->limits.nano_cpus = either(given.limits.nano_cpus, twin->limits.nano_cpus);
    twin->limits.pids = either(given.limits.pids, twin->limits.pids);
    twin->limits.disk = either(given.limits.disk, twin->limits.disk);
    apply_security(&twin->security, &given.security, arena);
    twin->ttl_ms = either(given.ttl_ms, twin->ttl_ms);
    twin->network = given.network < 0 ? twin->network : given.network;
    twin->nat.subnet = given.nat.subnet ?: twin->nat.subnet;
    if (twin->network != SANDBOX_NETWORK_NAT)
        twin->nat.allowances = (struct strings){ 0 };
    append(&twin->nat.allowances, given.nat.allowances, arena);
    if (given.plugins.requests.count > 0)
        twin->plugins = given.plugins;
}

int cmd_fork(int argc, char **argv, struct error *err) {
    const struct usage usage = {
        .synopsis = "sandbar fork [OPTIONS] NAME NEW",
        .description =
            "Starts NEW, an independent twin with NAME's files, options and limits. OPTIONS\n"
            "replace or add to those. Memory and processes are not copied, and volumes from\n"
            "the host are shared.\n\n"
            "Example:\n"
            "  sandbar fork --ttl 10m work attempt-2",
        .min_operands = 2,
        .max_operands = 2,
        .flags_after_operands = true,
    };
    struct sandbox_config given = { .limits = { NOT_GIVEN, NOT_GIVEN, NOT_GIVEN, NOT_GIVEN },
                                    .ttl_ms = NOT_GIVEN,
                                    .network = -1 };
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_HOME struct home home = { 0 };
    AUTO_SANDBOX struct sandbox original = { 0 };
    AUTO_LAUNCHER struct launcher launcher = { 0 };
    if (sandbox_flags_parse_twin(&usage, argc, argv, &arena, &given, err) < 0)
        return -err->code;
    /* The operands stand where run has its image and its command. */
    if (home_open(&home, err) < 0 || sandbox_open(&home, given.image, &original, err) < 0)
        return -err->code;
    struct sandbox_config twin = fork_config(&original, given.command.items[0], &arena);
    apply_flags(&twin, given, &arena);
    if (sandbox_flags_switch_twin(&usage, argc, argv, &twin, err) < 0 ||
        fork_start(&original, &twin, &launcher, err) < 0)
        return -err->code;
    FOR_EACH(mount, twin.mounts)
        if (mount->type == SANDBOX_MOUNT_BIND && mount->origin)
            log_warning("%s is a volume from the host: it is not copied, and %s shares it with %s",
                        mount->target, twin.name, original.name);
    return main_command_detach(&launcher, launcher.sandbox.name, err);
}
