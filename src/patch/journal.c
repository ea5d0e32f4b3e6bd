#include "patch/journal.h"

#include "base/clock.h"
#include "base/fallback.h"
#include "base/scope.h"
#include "files/replacement.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum step_kind { MADE, MOVED, EXCHANGED, MADE_FOLDER, REMOVED_FOLDER, OVERWRITTEN };

struct journal_step {
    enum step_kind kind;
    const char *path, *other; /* `other` is a path, or the old contents */
    size_t size;
    mode_t mode;
    uid_t owner;
    gid_t group;
};

static void record(struct journal *journal, struct journal_step step) {
    *LIST_ADD(&journal->arena, journal->steps) = step;
}

static int find(const struct journal *journal, const char *path, struct place *out,
                struct error *err) {
    if (place_find(journal->beneath, path, PLACE_NOFOLLOW, out, err) < 0)
        return -err->code;
    return out->missing ? error_set(err, ENOENT, "%s: %m", path) : 0;
}

const char *journal_temporary(struct journal *journal, const char *path, size_t folder_size) {
    return arena_format(&journal->arena, "%.*s.sandbar-%x-%zx-%" PRIx32, (int)folder_size, path,
                        (unsigned)getpid(), journal->steps.count, (uint32_t)clock_wall_ns());
}

void journal_note_made(struct journal *journal, const char *path) {
    record(journal, (struct journal_step){ MADE, .path = path });
}

static int rename_path(const struct journal *journal, const char *from, const char *to,
                       unsigned flags, struct error *err) {
    AUTO_PLACE struct place source = PLACE_INIT, target = PLACE_INIT;
    if (find(journal, from, &source, err) < 0 || find(journal, to, &target, err) < 0)
        return -err->code;
    int status = -1;
    errno = EINVAL; /* as from a filesystem that has no flags for rename */
    if (!fallback_forced("RENAME_EXCHANGE"))
        status = renameat2(source.dir, source.name, target.dir, target.name, flags);
    if (status < 0 && errno == EINVAL && flags == RENAME_NOREPLACE) {
        errno = EEXIST;
        if (!target.exists)
            status = renameat(source.dir, source.name, target.dir, target.name);
    }
    return status < 0 ? error_set(err, errno, "%m") : 0;
}

int journal_move(struct journal *journal, const char *from, const char *to, struct error *err) {
    if (rename_path(journal, from, to, RENAME_NOREPLACE, err) < 0)
        return -err->code;
    record(journal, (struct journal_step){ MOVED, to, .other = from });
    return 0;
}

const char *journal_replace(struct journal *journal, const char *from, const char *to,
                            struct error *err) {
    if (rename_path(journal, from, to, RENAME_EXCHANGE, err) == 0) {
        record(journal, (struct journal_step){ EXCHANGED, to, .other = from });
        return from;
    }
    const char *aside = arena_format(&journal->arena, "%s-old", from);
    if (err->code != EINVAL || journal_move(journal, to, aside, err) < 0 ||
        journal_move(journal, from, to, err) < 0)
        return NULL;
    return aside;
}

int journal_make_folder(struct journal *journal, const char *path, struct error *err) {
    AUTO_PLACE struct place place = PLACE_INIT;
    if (find(journal, path, &place, err) < 0)
        return -err->code;
    if (place.exists)
        return 0;
    if (mkdirat(place.dir, place.name, ACCESSPERMS) < 0)
        return error_errno(err, "make the folder %s", path);
    record(journal,
           (struct journal_step){ MADE_FOLDER, .path = arena_strdup(&journal->arena, path) });
    return 0;
}

bool journal_remove_folder(struct journal *journal, const char *path) {
    AUTO_PLACE struct place place = PLACE_INIT;
    struct error ignored;
    if (find(journal, path, &place, &ignored) < 0 ||
        unlinkat(place.dir, place.name, AT_REMOVEDIR) < 0)
        return false;
    record(journal,
           (struct journal_step){ REMOVED_FOLDER, arena_strdup(&journal->arena, path),
                                  .mode = place.status.st_mode & ALLPERMS,
                                  .owner = place.status.st_uid, .group = place.status.st_gid });
    return true;
}

static int overwrite(const struct journal *journal, const char *path, const char *data, size_t size,
                     struct error *err) {
    AUTO_PLACE struct place place = PLACE_INIT;
    AUTO_REPLACEMENT struct replacement replacement = { 0 };
    if (find(journal, path, &place, err) < 0 ||
        replacement_begin(&replacement, &place, DEFFILEMODE, err) < 0 ||
        replacement_write(&replacement, data, size, err) < 0)
        return -err->code;
    return replacement_commit(&replacement, err);
}

int journal_overwrite(struct journal *journal, const char *path, const struct buffer *old,
                      const struct buffer *new, struct error *err) {
    if (overwrite(journal, path, new->data, new->size, err) < 0)
        return -err->code;
    const char *kept = arena_copy(&journal->arena, old->size ? old->data : "", old->size);
    record(journal, (struct journal_step){ OVERWRITTEN, path, kept, .size = old->size });
    return 0;
}

bool journal_discard(const struct journal *journal, const char *path, int flags) {
    AUTO_PLACE struct place place = PLACE_INIT;
    struct error ignored;
    return find(journal, path, &place, &ignored) == 0 &&
           unlinkat(place.dir, place.name, flags) == 0;
}

static int restore_folder(const struct journal *journal, const struct journal_step *step,
                          struct error *err) {
    AUTO_PLACE struct place place = PLACE_INIT;
    if (find(journal, step->path, &place, err) < 0)
        return -err->code;
    if (mkdirat(place.dir, place.name, S_IRWXU) < 0)
        return error_set(err, errno, "%m");
    AUTO_FD int folder = openat(place.dir, place.name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    /* Its files can go back into it even if it now has another owner. */
    if (folder < 0 || (fchown(folder, step->owner, step->group) < 0 && errno != EPERM) ||
        fchmod(folder, step->mode) < 0)
        return error_set(err, errno, "%m");
    return 0;
}

static int undo_step(const struct journal *journal, const struct journal_step *step,
                     struct error *err) {
    switch (step->kind) {
    case MOVED:
        return rename_path(journal, step->path, step->other, RENAME_NOREPLACE, err);
    case EXCHANGED:
        return rename_path(journal, step->path, step->other, RENAME_EXCHANGE, err);
    case REMOVED_FOLDER:
        return restore_folder(journal, step, err);
    case OVERWRITTEN:
        return overwrite(journal, step->path, step->other, step->size, err);
    default:
        journal_discard(journal, step->path, step->kind == MADE_FOLDER ? AT_REMOVEDIR : 0);
        return 0;
    }
}

void journal_undo(struct journal *journal, struct error *err) {
    bool failed = false;
    while (journal->steps.count > 0) {
        const struct journal_step *step = &journal->steps.items[--journal->steps.count];
        struct error problem;
        /* A temporary name may then hold the only copy of an old file. */
        if ((failed && step->kind == MADE) || undo_step(journal, step, &problem) == 0 || failed)
            continue;
        failed = true;
        error_wrap(err,
                   "the patch is partly applied and old files are kept as .sandbar-*, because %s "
                   "could not be restored (%s)",
                   step->path, problem.text);
    }
}
