#include "base/file.h"
#include "base/scope.h"
#include "linux/procfs.h"
#include "linux/root_path.h"
#include "mount/internal.h"

#include <linux/openat2.h>
#include <sys/sendfile.h>

enum { DEPTH_MAX = 128, CHUNK = 1 << 30 };

struct copy {
    int proc, to;
    unsigned depth;
};

static int copy_folder(struct copy copy, int from, struct error *err);

static int copy_subfolder(const struct copy *parent, int from, const char *name,
                          struct error *err) {
    if (mkdirat(parent->to, name, 0700) < 0)
        return error_errno(err, "make the folder");
    AUTO_FD int to = openat(parent->to, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (to < 0)
        return error_errno(err, "open the folder");
    return copy_folder((struct copy){ parent->proc, to, parent->depth + 1 }, from, err);
}

/* Stops at the size that the file had, so a writer cannot keep the copy going. */
static int copy_file(const struct copy *copy, int from, const char *name, off_t size,
                     struct error *err) {
    AUTO_FD int in = procfs_reopen(copy->proc, from, O_RDONLY | O_NONBLOCK, err);
    if (in < 0)
        return in;
    AUTO_FD int out = openat(copy->to, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (out < 0)
        return error_errno(err, "make the file");
    for (ssize_t sent = 1; size > 0 && sent > 0; size -= sent)
        if ((sent = TEMP_FAILURE_RETRY(sendfile(out, in, NULL, (size_t)MIN(size, CHUNK)))) < 0)
            return error_errno(err, "copy");
    return 0;
}

static int copy_link(int to, int from, const char *name, struct error *err) {
    char target[PATH_MAX];
    ssize_t size = readlinkat(from, "", target, sizeof target - 1);
    if (size < 0)
        return error_errno(err, "read the link");
    target[size] = '\0';
    return symlinkat(target, to, name) < 0 ? error_errno(err, "make the link") : 0;
}

static int copy_contents(const struct copy *copy, int from, const char *name,
                         const struct stat *status, struct error *err) {
    switch (status->st_mode & S_IFMT) {
    case S_IFDIR:
        return copy_subfolder(copy, from, name, err);
    case S_IFREG:
        return copy_file(copy, from, name, status->st_size, err);
    case S_IFLNK:
        return copy_link(copy->to, from, name, err);
    default:
        if (mknodat(copy->to, name, status->st_mode & S_IFMT, 0) < 0)
            return error_errno(err, "make the node");
        return 0;
    }
}

/* The owner comes first, because a change of owner clears the set-id bits. An owner that this
 * user namespace does not map cannot be kept, and then neither are those bits. */
static int copy_metadata(int to, const char *name, const struct stat *status, struct error *err) {
    mode_t mode = status->st_mode & ALLPERMS;
    if (fchownat(to, name, status->st_uid, status->st_gid, AT_SYMLINK_NOFOLLOW) < 0) {
        if (errno != EINVAL)
            return error_errno(err, "set the owner");
        mode &= ~(mode_t)(S_ISUID | S_ISGID);
    }
    if (!S_ISLNK(status->st_mode) && fchmodat(to, name, mode, 0) < 0)
        return error_errno(err, "set the mode");
    const struct timespec times[] = { status->st_atim, status->st_mtim };
    if (utimensat(to, name, times, AT_SYMLINK_NOFOLLOW) < 0)
        return error_errno(err, "set the times");
    return 0;
}

static int copy_entry(int dir, const char *name, unsigned char type, void *context,
                      struct error *err) {
    (void)type; /* it may have changed since the folder was read */
    const struct copy *copy = context;
    AUTO_FD int from = path_open(dir, name, O_PATH | O_NOFOLLOW, RESOLVE_BENEATH | RESOLVE_NO_XDEV);
    if (from == -ENOENT || from == -EXDEV)
        return 0;
    if (from < 0)
        return error_set(err, -from, "%s: %m", name);
    struct stat status;
    if (fstat(from, &status) < 0)
        return error_errno(err, "%s", name);
    if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
        return 0;
    if (copy_contents(copy, from, name, &status, err) < 0 ||
        copy_metadata(copy->to, name, &status, err) < 0)
        return error_wrap(err, "%s", name);
    return 0;
}

static int copy_folder(struct copy copy, int from, struct error *err) {
    if (copy.depth > DEPTH_MAX)
        return error_set(err, ELOOP, "more than %d folders deep", DEPTH_MAX);
    AUTO_FD int listing = openat(from, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (listing < 0)
        return error_errno(err, "open the folder");
    return directory_visit(listing, copy_entry, &copy, err);
}

int copy_up(int proc, int from, int to, struct error *err) {
    return copy_folder((struct copy){ .proc = proc, .to = to }, from, err);
}
