/* journal.h: changes to a tree that can be taken back. It keeps paths and no descriptors, so that
 * any number of files fit, and resolves each of them beneath `beneath` whenever it is used. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

#include <sys/stat.h>

struct journal {
    const char *beneath;
    struct arena arena;
    LIST_OF(struct journal_step) steps;
};

/* A name for a temporary file, in the folder that the first `folder_size` bytes of `path` name. */
const char *journal_temporary(struct journal *journal, const char *path, size_t folder_size);

/* Paths are borrowed for as long as the journal lasts. */
void journal_note_made(struct journal *journal, const char *path);
/* Fails if something is at `to`. */
int journal_move(struct journal *journal, const char *from, const char *to, struct error *err);
/* Puts `from` in the place of `to`. Returns where the old file now is, or NULL. */
const char *journal_replace(struct journal *journal, const char *from, const char *to,
                            struct error *err);
/* Does nothing if the folder is there. */
int journal_make_folder(struct journal *journal, const char *path, struct error *err);
/* Returns whether it could be removed. */
bool journal_remove_folder(struct journal *journal, const char *path);
/* Writes over a file that cannot be replaced. `old` is what it has now. */
int journal_overwrite(struct journal *journal, const char *path, const struct buffer *old,
                      const struct buffer *new, struct error *err);

/* Takes back every step, and adds to `err` if one cannot be. */
void journal_undo(struct journal *journal, struct error *err);
/* For what is no longer needed once all has succeeded. `flags` are unlinkat()'s. */
bool journal_discard(const struct journal *journal, const char *path, int flags);
