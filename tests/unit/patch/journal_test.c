#include "patch/journal.h"

#include "base/file.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <unistd.h>

static void expect_file(const char *path, const char *text) {
    AUTO_BUFFER struct buffer found = { 0 };
    struct error err;
    cr_assert_eq(file_read(AT_FDCWD, path, 10, &found, &err), 0, "%s", err.text);
    cr_expect_str_eq(buffer_text(&found), text);
}

Test(journal, a_replacement_is_undone_on_a_filesystem_with_no_exchange) {
    char folder[] = "/tmp/journal-XXXXXX";
    struct journal journal = { 0 };
    struct error err = { 0 };
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
    cr_assert_eq(setenv("SANDBAR_WITHOUT", "RENAME_EXCHANGE", 1), 0);
    cr_assert_eq(file_replace(AT_FDCWD, "file", "old", 3, 0600, &err), 0);
    cr_assert_eq(file_replace(AT_FDCWD, "staged", "new", 3, 0600, &err), 0);
    journal_note_made(&journal, "staged");
    cr_expect_lt(journal_move(&journal, "staged", "file", &err), 0);

    const char *aside = journal_replace(&journal, "staged", "file", &err);
    cr_assert_str_eq(aside, "staged-old");
    expect_file(aside, "old");
    expect_file("file", "new");
    journal_undo(&journal, &err);
    expect_file("file", "old");
    cr_expect(unlink("file") == 0 && rmdir(folder) == 0, "something else is left");
    arena_free(&journal.arena);
}
