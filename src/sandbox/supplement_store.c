#include "sandbox/supplement_store.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "linux/root_path.h"
#include "plugin/fingerprint.h"

#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>

/* Each has a LISTING of its ROOT. An image could forge a fingerprint, so that is what counts. */
#define SUPPLEMENTS "supplements-1"
#define LISTING "listing"
#define ROOT "root"
enum { TRIES_MAX = 16 };

static int write_content(int dir, const char *name, const char *content) {
    AUTO_FD int fd = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 || fd_write_all(fd, content, strlen(content)) < 0 ? -1 : fsync(fd);
}

static int make_file(int root, const struct supplement_file *file, struct error *err) {
    const char *slash = strrchr(file->path, '/'), *name = slash ? slash + 1 : file->path;
    AUTO_FREE char *parent = xformat("./%.*s", (int)(name - file->path), file->path);
    AUTO_FD int dir = path_open(root, parent, O_PATH | O_DIRECTORY | O_CLOEXEC,
                                RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
    if (dir < 0)
        return error_set(err, -dir, "supply /%s: %m", file->path);
    int made = S_ISDIR(file->mode)   ? mkdirat(dir, name, 0700)
               : S_ISLNK(file->mode) ? symlinkat(file->content, dir, name)
                                     : write_content(dir, name, file->content);
    /* EINVAL: the user namespace has no such id. */
    if (made < 0 ||
        (fchownat(dir, name, file->uid, file->gid, AT_SYMLINK_NOFOLLOW) < 0 && errno != EINVAL) ||
        (!S_ISLNK(file->mode) && fchmodat(dir, name, file->mode & 07777, 0) < 0))
        return error_errno(err, "supply /%s", file->path);
    return 0;
}

/* It is built in the sandbox's folder, where a crash leaves nothing that lasts. */
static int build(const struct sandbox *sandbox, struct supplement_files files, const char *listing,
                 const char *path, struct error *err) {
    AUTO_FREE char *draft = xformat("supplement-%d", getpid());
    AUTO_FD int all = directory_ensure(sandbox->home->fd, SUPPLEMENTS, HOME_MODE, err);
    if (all < 0 || tree_remove(sandbox->dir, draft, err) < 0)
        return -err->code;
    AUTO_FD int folder = directory_ensure(sandbox->dir, draft, HOME_MODE, err);
    AUTO_FD int root = folder < 0 ? folder : directory_ensure(folder, ROOT, 0755, err);
    if (root < 0)
        return root;
    FOR_EACH(file, files)
        if (make_file(root, file, err) < 0)
            return -err->code;
    if (write_content(folder, LISTING, listing) == 0 &&
        renameat(sandbox->dir, draft, sandbox->home->fd, path) == 0)
        return 0;
    if (errno == ENOTEMPTY || errno == EEXIST)
        return tree_remove(sandbox->dir, draft, err);
    return error_errno(err, "make %s/%s", sandbox->home->path, path);
}

const char *supplement_store_get(const struct sandbox *sandbox, struct supplement_files files,
                                 struct arena *arena, struct error *err) {
    AUTO_BUFFER struct buffer wanted = { 0 };
    FOR_EACH(file, files) {
        buffer_format(&wanted, "%o %u:%u %zu:%s %zu:%s\n", file->mode, file->uid, file->gid,
                      strlen(file->path), file->path, strlen(file->content), file->content);
    }
    struct fingerprint print = fingerprint_of(buffer_text(&wanted));
    for (int tries = 0; tries < TRIES_MAX; tries++) {
        const char *path = arena_format(arena, SUPPLEMENTS "/%s", print.hex);
        AUTO_BUFFER struct buffer found = { 0 };
        int status = file_read(sandbox->home->fd, arena_format(arena, "%s/" LISTING, path),
                               wanted.size, &found, err);
        if (status >= 0 && text_equal(buffer_text(&found), buffer_text(&wanted)))
            return arena_format(arena, "%s/%s/" ROOT, sandbox->home->path, path);
        if (status != -ENOENT)
            fingerprint_add(&print, "taken");
        else if (build(sandbox, files, buffer_text(&wanted), path, err) < 0)
            return NULL;
    }
    error_set(err, EEXIST, "%s/" SUPPLEMENTS " is damaged; remove it", sandbox->home->path);
    return NULL;
}
