/* syscalls.h: the mount system calls. Older C libraries lack most of them, and their
 * <sys/mount.h> clashes with the kernel's header. All return -1 and set errno on failure. */
#pragma once

#include <fcntl.h>
#include <linux/mount.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline int sys_mount(const char *source, const char *target, const char *type,
                            unsigned long flags, const char *data) {
    return (int)syscall(SYS_mount, source, target, type, flags, data);
}

static inline int sys_detach(const char *path) {
    enum { DETACH = 2, NO_FOLLOW = 8 };
    return (int)syscall(SYS_umount2, path, DETACH | NO_FOLLOW);
}

static inline int sys_pivot_root(const char *new_root, const char *put_old) {
    return (int)syscall(SYS_pivot_root, new_root, put_old);
}

static inline int sys_fsopen(const char *type) {
    return (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);
}

static inline int sys_fspick(int mount) {
    return (int)syscall(SYS_fspick, mount, "", FSPICK_CLOEXEC | FSPICK_EMPTY_PATH);
}

static inline int sys_fsconfig(int context, unsigned command, const char *key, const char *value) {
    return (int)syscall(SYS_fsconfig, context, command, key, value, 0);
}

static inline int sys_fsmount(int context, unsigned attributes) {
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes);
}

static inline int sys_mount_setattr(int mount, unsigned flags, struct mount_attr *attributes) {
    return (int)syscall(SYS_mount_setattr, mount, "", AT_EMPTY_PATH | flags, attributes,
                        sizeof *attributes);
}

/* A detached copy of the mount at `path`, which may be empty. `flags` are AT_ flags. */
static inline int sys_clone_tree(int dir, const char *path, unsigned flags) {
    return (int)syscall(SYS_open_tree, dir, path,
                        OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | flags);
}

/* Afterwards `mount` is the attached mount, and `target` is still what lies underneath. */
static inline int sys_attach(int mount, int target) {
    return (int)syscall(SYS_move_mount, mount, "", target, "",
                        MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

/* Never follows a last link. `path` may be empty. */
static inline int sys_inspect(int dir, const char *path, struct statx *out) {
    return statx(dir, path, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_STATX_DONT_SYNC,
                 STATX_TYPE | STATX_MODE | STATX_UID | STATX_GID | STATX_INO | STATX_SIZE |
                     STATX_MNT_ID,
                 out);
}

static inline bool is_mount_root(const struct statx *status) {
    return (status->stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}
