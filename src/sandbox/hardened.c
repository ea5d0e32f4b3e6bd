#include "sandbox/hardened.h"

#include "base/fallback.h"
#include "base/scope.h"
#include "base/text.h"
#include "linux/root_path.h"
#include "linux/syscalls.h"
#include "mount/idmap.h"
#include "plugin/prefix.h"
#include "sandbox/confinement.h"
#include "sandbox/errand.h"
#include "sandbox/host_ids.h"

#include <linux/securebits.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#define PARTS HARDENED_STAGE "/parts"
#define OLDEST_KERNEL "5.19"

static int check_kernel(struct error *err) {
    struct utsname system;
    if (fallback_forced("mount_setattr") ||
        (uname(&system) == 0 && strverscmp(system.release, OLDEST_KERNEL) < 0))
        return error_set(err, ENOTSUP, "id-mapped layers need Linux " OLDEST_KERNEL " or later");
    return 0;
}

static int map_ids(int tree, int user, const char *name, struct error *err) {
    const struct mount_attr attributes = { .attr_set = MOUNT_ATTR_IDMAP,
                                           .userns_fd = (uint64_t)user };
    if (tree >= 0 && sys_mount_setattr(tree, "", AT_EMPTY_PATH, &attributes) == 0)
        return 0;
    if (errno == EINVAL)
        return error_set(err, ENOTSUP,
                         "the filesystem of %s cannot map ids; use ext4, XFS or Btrfs", name);
    return error_errno(err, "map the ids of %s", name);
}

/* An overlay takes only layers that are attached. */
static int map_layer(const char **layer, int user, size_t index, struct arena *arena,
                     struct error *err) {
    AUTO_FD int tree = sys_open_tree(AT_FDCWD, *layer, OPEN_TREE_CLONE | O_CLOEXEC);
    if (map_ids(tree, user, *layer, err) < 0)
        return -err->code;
    *layer = arena_format(arena, PARTS "/%zu", index);
    if (mkdir(*layer, 0700) < 0 ||
        sys_move_mount(tree, "", AT_FDCWD, *layer, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return error_errno(err, "attach a layer");
    return 0;
}

static int mount_mapped_overlay(const struct hardened_plan *plan, struct error *err) {
    struct oci_id_map map = { &(struct oci_id_mapping){ 0, plan->first_id, HARDENED_ID_COUNT }, 1 };
    AUTO_FD int user = idmap_make_namespace(map, map, err);
    AUTO_ARENA struct arena arena = { 0 };
    struct overlay overlay = *plan->overlay;
    overlay.mount_point = HARDENED_ROOT;
    if (user < 0 || map_ids(overlay.disk, user, "the sandbox's disk", err) < 0)
        return -err->code;
    for (size_t i = 0; i < overlay.layers.count; i++)
        if (map_layer(&overlay.layers.items[i], user, i, &arena, err) < 0)
            return -err->code;
    /* The overlay makes its own files as whoever mounted it, who must have an id in the map. */
    if (prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP, 0, 0, 0) < 0)
        return error_errno(err, "keep capabilities");
    setfsgid(plan->first_id);
    setfsuid(plan->first_id);
    return overlay_mount(&overlay, err);
}

/* A mount of its own stays writable when the root's is made read-only. */
static int keep_writable(int root, const char *path, struct error *err) {
    AUTO_FD int folder = root_open(root, path, O_PATH | O_DIRECTORY, err);
    if (folder < 0)
        return folder;
    AUTO_FD int tree = sys_open_tree(folder, "", OPEN_TREE_CLONE | AT_EMPTY_PATH | O_CLOEXEC);
    if (tree < 0 ||
        sys_move_mount(tree, "", folder, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0)
        return error_errno(err, "keep %s writable", path);
    return 0;
}

static int make_stage(const struct hardened_plan *plan, struct error *err) {
    umask(0);
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_PRIVATE | MS_REC, NULL) < 0 ||
        mount("tmpfs", HARDENED_STAGE, "tmpfs", 0, "mode=755") < 0 ||
        mkdir(HARDENED_ROOT, 0755) < 0 || mkdir(HARDENED_PREFIX, 0755) < 0 ||
        mkdir(PARTS, 0700) < 0 || mount("tmpfs", PARTS, "tmpfs", 0, "mode=700") < 0)
        return error_errno(err, "make a place to build the root in");
    if (plan->plugins->count > 0)
        return plugin_prefix_mount(plan->prefix, plan->plugins, HARDENED_PREFIX, err);
    if (mount(plan->prefix, HARDENED_PREFIX, NULL, MS_BIND, NULL) < 0)
        return error_errno(err, "bind %s", plan->prefix);
    return 0;
}

static int build_tree(const struct hardened_plan *plan, struct error *err) {
    if (make_stage(plan, err) < 0 || mount_mapped_overlay(plan, err) < 0)
        return -err->code;
    AUTO_FD int root = open(HARDENED_ROOT, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0 || umount2(PARTS, MNT_DETACH) < 0)
        return error_errno(err, "open the root");
    FOR_EACH(path, plan->supplement->writable)
        if (keep_writable(root, *path, err) < 0)
            return -err->code;
    int tree = sys_open_tree(AT_FDCWD, HARDENED_STAGE, OPEN_TREE_CLONE | AT_RECURSIVE | O_CLOEXEC);
    return tree >= 0 ? tree : error_errno(err, "copy the root's mounts");
}

static void send_tree(const void *plan, int socket) {
    struct error err = { 0 };
    errand_answer(socket, build_tree(plan, &err), &err);
}

int hardened_build_tree(const struct hardened_plan *plan, struct error *err) {
    int tree = check_kernel(err) ?: errand_run(send_tree, plan, err);
    return tree < 0 ? error_wrap(err, "--hardened") : tree;
}

/* The first mapping of an id counts. */
static void add_mapping(struct oci_id_map *map, uint32_t stored, uint32_t seen,
                        struct arena *arena) {
    FOR_EACH(known, *map)
        if (known->container_id == stored || known->host_id == seen)
            return;
    *LIST_ADD(arena, *map) = (struct oci_id_mapping){ stored, seen, 1 };
}

/* The job's user stands in for the volume's owner, but never writes as the host's root user or
 * group: it could leave a set-id program there. */
static void map_volume(const struct hardened_plan *plan, const struct sandbox_mount *volume,
                       struct arena *arena, struct oci_mount *mount) {
    struct stat status;
    if (stat(volume->source, &status) < 0 || !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)))
        return;
    mode_t readable = S_ISDIR(status.st_mode) ? S_IROTH | S_IXOTH : S_IROTH;
    if (volume->read_only ? (status.st_mode & readable) == readable : status.st_uid == 0)
        return;
    uint32_t uid = plan->first_id + plan->supplement->uid;
    uint32_t gid = plan->first_id + plan->supplement->gid;
    *LIST_ADD(arena, mount->options) = "idmap";
    bool as_group = status.st_gid != 0 || volume->read_only;
    add_mapping(&mount->uid_map, status.st_uid, uid, arena);
    add_mapping(&mount->gid_map, as_group ? status.st_gid : gid, gid, arena);
    /* The namespace's root makes mount points in it. */
    add_mapping(&mount->uid_map, plan->first_id, plan->first_id, arena);
    add_mapping(&mount->gid_map, plan->first_id, plan->first_id, arena);
    /* A file whose group has no id cannot be written. */
    if (!as_group)
        add_mapping(&mount->gid_map, 0, plan->first_id + 1 + (plan->supplement->gid == 1), arena);
}

void hardened_adapt(const struct hardened_plan *plan, const struct sandbox_config *config,
                    struct arena *arena, struct oci_spec *spec) {
    struct oci_linux *platform = &spec->platform;
    LIST_ADD(arena, platform->namespaces)->type = CLONE_NEWUSER;
    *LIST_ADD(arena, platform->uid_map) =
        (struct oci_id_mapping){ 0, plan->first_id, HARDENED_ID_COUNT };
    platform->gid_map = platform->uid_map;
    FOR_EACH(sysctl, platform->sysctl)
        if (text_equal(sysctl->key, SYSCTL_PING_GROUPS))
            sysctl->value = arena_format(arena, "0 %d", HARDENED_ID_COUNT - 1);
    FOR_EACH(volume, config->mounts)
        FOR_EACH(mount, spec->mounts)
            if (volume->type == SANDBOX_MOUNT_BIND && text_equal(mount->type, "bind") &&
                text_equal(mount->destination, volume->target))
                map_volume(plan, volume, arena, mount);
}
