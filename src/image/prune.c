#include "image/prune.h"

#include "base/file.h"
#include "base/log.h"
#include "base/scope.h"
#include "image/collect.h"

#include <fts.h>
#include <sys/file.h>
#include <sys/stat.h>

/* A file's blocks are shared among its names. What cannot be reached counts as nothing. */
static uint64_t disk_usage(char *path) {
    FTS *walk = fts_open((char *[]){ path, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    if (!walk)
        return 0;
    uint64_t total = 0;
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        const struct stat *status = entry->fts_statp;
        if (entry->fts_info == FTS_D)
            total += (uint64_t)status->st_blocks * S_BLKSIZE;
        else if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            total += (uint64_t)status->st_blocks * S_BLKSIZE / MAX(status->st_nlink, 1);
    }
    fts_close(walk);
    return total;
}

struct sweep {
    const struct home *home;
    uint64_t *reclaimed;
};

static int sweep_and_count(int dir, const char *name, unsigned char type, void *context,
                           struct error *err) {
    (void)type;
    const struct sweep *sweep = context;
    AUTO_FD int fd = store_open_folder(dir, name, err);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0)
        return 0;
    AUTO_FREE char *path =
        xformat("%s/" HOME_IMAGES "/" STORE_STAGING "/%s", sweep->home->path, name);
    uint64_t size = disk_usage(path);
    if (tree_remove(dir, name, err) < 0)
        log_warning("a leftover stays in the store: %s", err->text);
    else
        *sweep->reclaimed += size;
    return 0;
}

static bool is_unwanted(const struct catalog_image *image, bool all,
                        const struct catalog_filter *filter) {
    if (image->holder)
        return false;
    if (!catalog_is_shown(image))
        return !image->built_in; /* a leftover, which store_collect() takes in any case */
    return (all || !image->names.count) && catalog_filter_matches(filter, image);
}

static int release_unwanted(const struct home *home, int store, bool all,
                            const struct catalog_filter *filter, struct arena *arena,
                            struct pruning *out, struct error *err) {
    struct catalog catalog;
    if (catalog_read(home, store, arena, &catalog, err) < 0)
        return -err->code;
    FOR_EACH(image, catalog) {
        if (!is_unwanted(image, all, filter))
            continue;
        struct removal removal = { 0 };
        FOR_EACH(tag, image->names)
            if (catalog_filter_admits(filter, &tag->name))
                *LIST_ADD(arena, removal.untagged) = *tag;
        if (catalog_release(store, image, &removal, err) < 0)
            return -err->code;
        *LIST_ADD(arena, out->removals) = removal;
    }
    return 0;
}

/* A sandbox takes its hold under the shared lock, so none appears between the look and the
 * removal. The slow part, freeing the space, needs no lock. */
int image_prune(const struct home *home, bool all, const struct catalog_filter *filter,
                struct arena *arena, struct pruning *out, struct error *err) {
    *out = (struct pruning){ 0 };
    AUTO_FD int store = home_enter(home, err) ?: image_store_open(home, err);
    if (store < 0 || image_store_lock(store, LOCK_EX, err) < 0 ||
        release_unwanted(home, store, all, filter, arena, out, err) < 0)
        return -err->code;
    store_collect(home, store);
    image_store_unlock(store);
    AUTO_FD int staging = store_open_folder(store, STORE_STAGING, err);
    if (staging < 0)
        return staging;
    return directory_visit(staging, sweep_and_count, &(struct sweep){ home, &out->reclaimed }, err);
}
