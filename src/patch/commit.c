/* Every new file is written aside first, so a full disk is met before anything has changed. Old
 * files then only change their names, and are removed when nothing can fail any more. */
#include "patch/commit.h"

#include "base/fd.h"
#include "base/scope.h"
#include "base/text.h"
#include "files/attributes.h"
#include "files/place.h"
#include "patch/journal.h"

#include <fcntl.h>

struct commit {
    struct plan *plan;
    struct journal journal;
};

struct change {
    struct entry *entry;
    const char *staged, *old; /* where the new file waits, and where the old one has gone */
    bool in_place;            /* it cannot be replaced by a rename, and is written over */
};

/* Whether the entry is the same regular file before and after, with at most new contents. */
static bool can_overwrite(const struct entry *entry) {
    return entry->planned.origin == entry && entry->planned.mode == entry->found.st_mode &&
           S_ISREG(entry->found.st_mode);
}

/* A file that only moves keeps its inode, and need not be read. */
static bool stage_by_link(const struct version *version, const struct place *origin,
                          const struct place *staged) {
    return version->origin && !version->copied && !version->edited &&
           version->mode == version->origin->found.st_mode &&
           linkat(origin->dir, origin->name, staged->dir, staged->name, 0) == 0;
}

static int fill(int fd, struct change *change, const struct place *origin, struct error *err) {
    const struct version *version = &change->entry->planned;
    if (fd_write_all(fd, version->contents.data, version->contents.size) < 0)
        return error_set(err, errno, "%m");
    if (version->origin && !version->copied) {
        AUTO_FD int old = place_open_regular(origin, O_RDONLY, err);
        if (old < 0)
            return -err->code;
        if (!attributes_copy(old, fd)) {
            change->in_place = can_overwrite(change->entry);
            return change->in_place
                       ? 0
                       : error_set(err, EPERM, "its owner and attributes cannot be kept");
        }
    }
    if (version->origin && fchmod(fd, version->mode & ALLPERMS) < 0)
        return error_set(err, errno, "%m");
    return 0;
}

static int stage(struct commit *commit, struct change *change, struct error *err) {
    struct entry *entry = change->entry;
    struct version *version = &entry->planned;
    const char *beneath = commit->plan->beneath;
    if (!version->mode)
        return 0;
    AUTO_PLACE struct place place = PLACE_INIT, origin = PLACE_INIT;
    change->staged = journal_temporary(&commit->journal, entry->path, entry->folder_size);
    if (place_find(beneath, change->staged, PLACE_NOFOLLOW, &place, err) < 0 ||
        (version->origin &&
         place_find_existing(beneath, version->origin->path, PLACE_NOFOLLOW, &origin, err) < 0))
        return -err->code;
    if (place.missing)
        return error_set(err, ENOENT, "%m");
    if (stage_by_link(version, &origin, &place)) {
        journal_note_made(&commit->journal, change->staged);
        return 0;
    }
    if (!version->loaded && plan_load(commit->plan, version, err) < 0)
        return -err->code;
    if (S_ISLNK(version->mode)) {
        if (symlinkat(buffer_text(&version->contents), place.dir, place.name) < 0)
            return error_set(err, errno, "%m");
        journal_note_made(&commit->journal, change->staged);
        if (version->origin && !version->copied &&
            fchownat(place.dir, place.name, origin.status.st_uid, origin.status.st_gid,
                     AT_SYMLINK_NOFOLLOW) < 0)
            return error_set(err, EPERM, "its owner cannot be kept");
        return 0;
    }
    AUTO_FD int fd = openat(place.dir, place.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                            version->origin ? 0600 : version->mode & ACCESSPERMS);
    if (fd < 0) {
        change->in_place = (errno == EACCES || errno == EROFS) && can_overwrite(entry);
        return change->in_place ? 0 : error_set(err, errno, "%m");
    }
    journal_note_made(&commit->journal, change->staged);
    if (fill(fd, change, &origin, err) < 0)
        return -err->code;
    return close(fd_give(&fd)) < 0 ? error_set(err, errno, "%m") : 0;
}

/* Another program's write since the file was read would be lost. */
static int check_untouched(const struct commit *commit, const struct entry *entry, const char *path,
                           struct error *err) {
    AUTO_PLACE struct place place = PLACE_INIT;
    if (place_find_existing(commit->plan->beneath, path, PLACE_NOFOLLOW, &place, err) < 0)
        return -err->code;
    const struct stat *then = &entry->found, *now = &place.status;
    if (now->st_mode != then->st_mode || now->st_size != then->st_size ||
        now->st_mtim.tv_sec != then->st_mtim.tv_sec ||
        now->st_mtim.tv_nsec != then->st_mtim.tv_nsec)
        return error_set(err, EAGAIN, "it changed while the patch was being applied");
    return 0;
}

/* Shortens a path to its folder, unless that leaves `least` bytes or fewer. */
static bool climb(char *path, size_t least) {
    char *slash = strrchr(path, '/');
    if (!slash || (size_t)(slash - path) <= least)
        return false;
    *slash = '\0';
    return true;
}

static int take_away(struct commit *commit, struct change *change, struct error *err) {
    const struct entry *entry = change->entry;
    if (entry->planned.mode)
        return 0;
    change->old = journal_temporary(&commit->journal, entry->path, entry->folder_size);
    if (journal_move(&commit->journal, entry->path, change->old, err) < 0)
        return -err->code;
    /* A file is to take the place of one of its folders. */
    AUTO_FREE char *folder = xstrdup(entry->path);
    while (entry->above && climb(folder, entry->folder_size))
        if (!journal_remove_folder(&commit->journal, folder))
            break;
    return check_untouched(commit, entry, change->old, err);
}

static int make_parents(struct commit *commit, const struct entry *entry, struct error *err) {
    AUTO_FREE char *path = xstrdup(entry->path);
    for (char *slash = path + entry->folder_size; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        if (journal_make_folder(&commit->journal, path, err) < 0)
            return -err->code;
    }
    return 0;
}

static int put_in(struct commit *commit, struct change *change, struct error *err) {
    const struct entry *entry = change->entry;
    if (!entry->planned.mode || change->in_place)
        return 0;
    if (!entry_had_file(entry)) {
        if (make_parents(commit, entry, err) < 0)
            return -err->code;
        return journal_move(&commit->journal, change->staged, entry->path, err);
    }
    change->old = journal_replace(&commit->journal, change->staged, entry->path, err);
    if (change->old)
        return check_untouched(commit, entry, change->old, err);
    change->in_place = err->code == EBUSY && can_overwrite(entry); /* a mount point */
    return change->in_place ? 0 : -err->code;
}

/* These come last, because they take the most to undo. */
static int write_over(struct commit *commit, struct change *change, struct error *err) {
    const struct entry *entry = change->entry;
    AUTO_BUFFER struct buffer old = { 0 };
    if (!change->in_place)
        return 0;
    journal_discard(&commit->journal, change->staged, 0);
    if (plan_read(commit->plan, entry, &old, err) < 0 ||
        check_untouched(commit, entry, entry->path, err) < 0)
        return -err->code;
    return journal_overwrite(&commit->journal, entry->path, &old, &entry->planned.contents, err);
}

/* As with git and patch, a folder goes with its last file. */
static void tidy(const struct commit *commit, const struct change *change) {
    if (change->old)
        journal_discard(&commit->journal, change->old, 0);
    AUTO_FREE char *folder = xstrdup(change->entry->path);
    while (!change->entry->planned.mode && *folder != '/' && climb(folder, 0))
        if (!journal_discard(&commit->journal, folder, AT_REMOVEDIR) && !change->entry->above)
            break;
}

typedef int commit_phase(struct commit *commit, struct change *change, struct error *err);

static int run_phases(struct commit *commit, struct change *changes, size_t count,
                      const struct worker *worker, struct error *err) {
    static commit_phase *const phases[] = { stage, take_away, put_in, write_over };
    for (size_t phase = 0; phase < COUNT_OF(phases); phase++) {
        for (struct change *change = changes; change < changes + count; change++) {
            if (phases[phase](commit, change, err) < 0)
                return error_wrap(err, "%s", change->entry->path);
            if (worker_check_cancelled(worker, err) < 0)
                return -err->code;
        }
    }
    return 0;
}

int plan_commit(struct plan *plan, struct worker *worker, struct error *err) {
    if (worker_hold_signals(worker, err) < 0)
        return -err->code;
    struct commit commit = { plan, { .beneath = plan->beneath } };
    AUTO_FREE struct change *changes = xcalloc(plan->entries.count + 1, sizeof *changes);
    size_t count = 0;
    FOR_EACH(entry, plan->entries)
        if (entry_changes(entry))
            changes[count++].entry = entry;
    int status = run_phases(&commit, changes, count, worker, err);
    if (status < 0)
        journal_undo(&commit.journal, err);
    for (size_t i = 0; status == 0 && i < count; i++)
        tidy(&commit, &changes[i]);
    arena_free(&commit.journal.arena);
    return status;
}
