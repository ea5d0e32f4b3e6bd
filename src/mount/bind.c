#include "base/scope.h"
#include "base/text.h"
#include "linux/root_path.h"
#include "mount/attributes.h"
#include "mount/internal.h"

#include <sched.h>

static char *source_path(const char *bundle, const char *source) {
    return source[0] == '/' ? xstrdup(source) : xformat("%s/%s", bundle, source);
}

static int clone_source(const char *bundle, const struct mount_options *options,
                        struct error *err) {
    AUTO_FREE char *path = source_path(bundle, options->source);
    unsigned flags = (options->features & MOUNT_SUBMOUNTS ? AT_RECURSIVE : 0) |
                     (options->features & MOUNT_SOURCE_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0);
    int tree = sys_clone_tree(AT_FDCWD, path, flags);
    if (tree < 0 && errno == EINVAL)
        return error_errno(err, "source %s is unbindable, or has locked mounts that need rbind",
                           path);
    return tree >= 0 ? tree : error_errno(err, "source %s", path);
}

int rootfs_open_source(const struct oci_spec *spec, const char *bundle, size_t index, pid_t init,
                       struct error *err) {
    AUTO_ARENA struct arena arena = { 0 };
    struct mount_options options;
    if (index >= spec->mounts.count)
        return error_set(err, EINVAL, "there is no mounts[%zu]", index);
    if (mount_options_parse(&spec->mounts.items[index], &arena, &options, err) < 0)
        return -err->code;
    if (!(options.features & MOUNT_BIND) || (options.features & MOUNT_REMOUNT))
        return error_set(err, EINVAL, "not a new bind mount");
    AUTO_FD int tree = clone_source(bundle, &options, err);
    if (tree < 0)
        return tree;
    if ((options.features & MOUNT_IDMAP) && idmap_apply(tree, &options, init, err) < 0)
        return -err->code;
    return fd_give(&tree);
}

/* The kernel lets no mount travel from a user namespace to its parent, and neither do we. */
bool bind_wants_host_peers(const struct oci_spec *spec, const struct mount_options *options) {
    return mount_propagation(options) == MS_SHARED && !spec_namespace(spec, CLONE_NEWUSER);
}

int bind_open_source(struct rootfs *rootfs, size_t index, const struct mount_options *options,
                     bool *has_host_peers, struct error *err) {
    const struct rootfs_plan *plan = rootfs->plan;
    *has_host_peers = false;
    if (plan->prepared == &plan->spec->mounts.items[index])
        return plan->request_source(index, plan->context, err);
    /* Every mount here is a slave by now. Only the runtime's process still has the peers. */
    if (!(options->features & MOUNT_IDMAP) && !bind_wants_host_peers(plan->spec, options)) {
        int tree = clone_source(plan->bundle, options, err);
        if (tree != -EACCES || !plan->in_user_namespace || !plan->request_source)
            return tree;
    }
    if (!plan->request_source)
        return error_set(err, ENOTSUP, "id-mapped and shared binds are not available here");
    *has_host_peers = true;
    return plan->request_source(index, plan->context, err);
}

static bool is_link_to(int dir, const char *name, const char *target) {
    char found[PATH_MAX];
    ssize_t size = readlinkat(dir, name, found, sizeof found);
    return size == (ssize_t)strlen(target) && memcmp(found, target, (size_t)size) == 0;
}

int bind_copy_symlink(struct rootfs *rootfs, const struct mount_options *options,
                      const char *destination, struct error *err) {
    AUTO_FREE char *path = source_path(rootfs->plan->bundle, options->source);
    char target[PATH_MAX], name[NAME_MAX + 1];
    ssize_t size = readlink(path, target, sizeof target - 1);
    if (size < 0)
        return errno == EINVAL ? 0 : error_errno(err, "source %s", path);
    target[size] = '\0';
    AUTO_FD int parent = root_ensure_parent(rootfs->root, destination, name, err);
    if (parent < 0)
        return parent;
    if (symlinkat(target, parent, name) == 0)
        return 1;
    int code = errno;
    if (code == EEXIST && is_link_to(parent, name, target))
        return 1;
    return error_set(err, code, "copy the link %s: %m", path);
}

int bind_host_folder(struct rootfs *rootfs, const char *path, bool submounts, int target,
                     struct mount_flags flags, struct error *err) {
    /* The host's restrictions and access times stay: a user namespace may not change them. */
    struct mount_flags restrictions = {
        .set = flags.set & ~(uint64_t)(MOUNT_ATTR__ATIME | MOUNT_ATTR_NODIRATIME),
    };
    AUTO_FD int tree = sys_clone_tree(AT_FDCWD, path, submounts ? AT_RECURSIVE : 0);
    if (tree < 0 || sys_attach(tree, target) < 0)
        return error_errno(err, "bind %s", path);
    int proc = rootfs->plan->proc;
    if ((submounts ? mount_set_tree_flags(proc, tree, restrictions, err)
                   : mount_set_flags(proc, tree, restrictions, err)) < 0)
        return error_wrap(err, "bind %s", path);
    return fd_give(&tree);
}
