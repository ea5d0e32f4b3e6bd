#include "files/place.h"

#include "base/memory.h"
#include "base/scope.h"
#include "base/text.h"

#include <fcntl.h>

enum { LINKS_MAX = 40 }; /* as in the kernel */
enum { FOLDER_FLAGS = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };

/* The kernel cannot do this walk: RESOLVE_BENEATH refuses absolute links that stay inside, and no
 * call says where a dangling link leads. Its steps return a negative errno. */
struct walk {
    struct place *place;
    char *text;
    const char *rest; /* of `text` */
    int links_left;
};

static int enter(struct place *place, const char *name) {
    int next = openat(place->dir, name, FOLDER_FLAGS);
    if (next < 0)
        return -errno;
    drop_fd(&place->dir);
    place->dir = next;
    return 0;
}

/* Moves the next name of `*rest` to `name`. It is "." if there is none. */
static int take_name(const char **rest, char name[NAME_MAX + 1]) {
    *rest += strspn(*rest, "/");
    size_t size = strcspn(*rest, "/");
    if (size > NAME_MAX)
        return -ENAMETOOLONG;
    memcpy(name, size ? *rest : ".", MAX(size, 1));
    name[MAX(size, 1)] = '\0';
    *rest += size;
    return 0;
}

static bool has_no_name(const char *rest) {
    return rest[strspn(rest, "/")] == '\0';
}

static int follow_link(struct walk *walk) {
    struct place *place = walk->place;
    if (--walk->links_left < 0)
        return -ELOOP;
    /* The kernel has the say on whose links may be followed (fs.protected_symlinks). */
    struct stat ignored;
    if (fstatat(place->dir, place->name, &ignored, 0) < 0 && errno == EACCES)
        return -EACCES;
    char target[PATH_MAX] = { 0 };
    if (readlinkat(place->dir, place->name, target, sizeof target - 1) < 0)
        return -errno;
    char *joined = xformat("%s%s", target, walk->rest);
    free(walk->text);
    walk->rest = walk->text = joined;
    return target[0] == '/' ? enter(place, "/") : 0;
}

/* From the first name that is missing, the rest is only text. */
static int note_missing(struct walk *walk) {
    struct place *place = walk->place;
    AUTO_BUFFER struct buffer missing = { 0 };
    while (!has_no_name(walk->rest)) {
        char next[NAME_MAX + 1];
        if (take_name(&walk->rest, next) < 0)
            return -ENAMETOOLONG;
        if (text_equal(next, ".."))
            return -ENOENT;
        place->wants_folder = *walk->rest == '/' || text_equal(next, ".");
        if (text_equal(next, "."))
            continue;
        buffer_format(&missing, "%s/", place->name);
        memcpy(place->name, next, sizeof next);
    }
    if (missing.size > 0)
        place->missing = xstrdup(buffer_text(&missing));
    return 0;
}

/* Returns 1 if there is more to walk. */
static int step(struct walk *walk, enum place_link link) {
    struct place *place = walk->place;
    int status = take_name(&walk->rest, place->name);
    if (status == 0 && text_equal(place->name, "..")) {
        status = enter(place, "..");
        place->name[1] = '\0';
    }
    if (status < 0)
        return status;
    place->wants_folder = *walk->rest == '/';
    if (fstatat(place->dir, place->name, &place->status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? note_missing(walk) : -errno;

    if (S_ISLNK(place->status.st_mode) && (place->wants_folder || link == PLACE_FOLLOW))
        status = follow_link(walk);
    else if (place->wants_folder && !S_ISDIR(place->status.st_mode))
        status = -ENOTDIR;
    else if (!has_no_name(walk->rest))
        status = enter(place, place->name);
    else
        place->exists = true;
    return status < 0 ? status : !place->exists;
}

static bool is_same(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool lies_beneath(int dir, const struct stat *top) {
    AUTO_PLACE struct place climber = { .dir = fcntl(dir, F_DUPFD_CLOEXEC, 0) };
    struct stat here, below = { 0 };
    while (fstat(climber.dir, &here) == 0 && !is_same(&here, &below)) {
        if (is_same(&here, top))
            return true;
        if (enter(&climber, "..") < 0)
            break;
        below = here;
    }
    return false;
}

static int confine(struct place *place, const char *beneath, struct error *err) {
    struct stat top;
    if (stat(beneath, &top) < 0)
        return error_errno(err, "%s", beneath);
    if (place->exists && is_same(&place->status, &top) && enter(place, place->name) == 0)
        memcpy(place->name, ".", sizeof ".");
    if (!lies_beneath(place->dir, &top))
        return error_set(err, EXDEV, "%s leads outside %s", place->path, beneath);
    return 0;
}

int place_find(const char *beneath, const char *path, enum place_link link, struct place *out,
               struct error *err) {
    *out = (struct place){ path, .dir = -1 };
    if (!*path)
        return error_set(err, ENOENT, "the path is empty");
    if (strlen(path) >= PATH_MAX)
        return error_set(err, ENAMETOOLONG, "%s: %m", path);
    out->dir = open(path[0] == '/' ? "/" : ".", FOLDER_FLAGS);
    if (out->dir < 0)
        return error_errno(err, "%s", path);
    struct walk walk = { out, .rest = path, .links_left = LINKS_MAX };
    int status;
    do
        status = step(&walk, link);
    while (status > 0);
    free(walk.text);
    /* This comes first, so that an error does not tell what is outside. */
    if (beneath && confine(out, beneath, err) < 0)
        return -err->code;
    return status < 0 ? error_set(err, -status, "%s: %m", path) : 0;
}

int place_find_existing(const char *beneath, const char *path, enum place_link link,
                        struct place *out, struct error *err) {
    if (place_find(beneath, path, link, out, err) < 0)
        return -err->code;
    return out->exists ? 0 : error_set(err, ENOENT, "%s: %m", path);
}

void place_close(struct place *place) {
    drop_fd(&place->dir);
    free(memory_give(&place->missing));
    free(memory_give(&place->made));
}

int place_make_parents(struct place *place, struct error *err) {
    if (!place->missing)
        return 0;
    AUTO_FREE char *missing = memory_give(&place->missing);
    AUTO_BUFFER struct buffer made = { 0 };
    int status = 0;
    for (const char *rest = missing; status == 0 && !has_no_name(rest);) {
        char name[NAME_MAX + 1];
        take_name(&rest, name);
        bool ours = mkdirat(place->dir, name, 0777) == 0;
        status = ours || errno == EEXIST ? enter(place, name) : -errno;
        if (status == 0 && (ours || made.size > 0))
            buffer_format(&made, "/%s", name);
    }
    place->made = xstrdup(buffer_text(&made));
    if (status == 0)
        return 0;
    place_unmake_parents(place);
    return error_set(err, -status, "make the folders of %s: %m", place->path);
}

void place_unmake_parents(struct place *place) {
    AUTO_FREE char *made = memory_give(&place->made);
    for (char *slash; made && (slash = strrchr(made, '/')); *slash = '\0')
        if (enter(place, "..") < 0 || unlinkat(place->dir, slash + 1, AT_REMOVEDIR) < 0)
            return;
}

static int check_regular(const char *path, mode_t mode, struct error *err) {
    if (S_ISREG(mode))
        return 0;
    const char *kind = S_ISDIR(mode)    ? "directory"
                       : S_ISFIFO(mode) ? "FIFO (named pipe)"
                       : S_ISSOCK(mode) ? "socket"
                       : S_ISLNK(mode)  ? "symbolic link"
                                        : "device";
    return error_set(err, S_ISDIR(mode) ? EISDIR : EINVAL, "%s is a %s, not a regular file", path,
                     kind);
}

int place_check_regular(const struct place *place, struct error *err) {
    if (!place->exists)
        return error_set(err, ENOENT, "%s: %m", place->path);
    return check_regular(place->path, place->status.st_mode, err);
}

int place_open_regular(const struct place *place, int flags, struct error *err) {
    if (place_check_regular(place, err) < 0)
        return -err->code;
    AUTO_FD int fd =
        openat(place->dir, place->name, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno(err, "%s", place->path);
    return check_regular(place->path, status.st_mode, err) < 0 ? -err->code : fd_give(&fd);
}
