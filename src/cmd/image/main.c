/* sandbar-image: the part of sandbar that needs heavy libraries. Only sandbar runs it. */
#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "cmd/image/verbs.h"
#include "protocol/job.h"
#include "snapshot/snapshot.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static const struct verb {
    const char *name;
    int (*run)(int argc, char **argv, struct error *err);
} verbs[] = {
    { "import", helper_import },
    { "save", helper_save },
    { "load", helper_load },
    { "snapshot", helper_snapshot },
    { SNAPSHOT_PIPED_VERB, helper_snapshot_piped },
    { "plugin-layer", helper_plugin_layer },
    { "store-base", helper_store_base },
    { "tar-to-stream", helper_tar_to_stream },
};

static void print_message(enum log_level level, const char *text) {
    AUTO_BUFFER struct buffer line = { 0 };
    text_append_printable(&line, text);
    fprintf(stderr, "sandbar: %s%s\n", level == LOG_LEVEL_WARNING ? "warning: " : "",
            buffer_text(&line));
}

static int run(int argc, char **argv, struct error *err) {
    for (size_t i = 0; argc > 0 && i < COUNT_OF(verbs); i++)
        if (text_equal(argv[0], verbs[i].name))
            return verbs[i].run(argc, argv, err);
    return error_set(err, EINVAL, "this program is a part of sandbar; see 'sandbar --help'");
}

/* There is no setlocale(): names in archives keep their bytes only in the C locale. */
int main(int argc, char **argv) {
    log_set_sink(print_message, LOG_LEVEL_WARNING);
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, a child would leave no status */
    signal(SIGXFSZ, SIG_IGN);
    struct error err = { 0 };
    if (fd_reserve_stdio(&err) == 0 && run(argc - 1, argv + 1, &err) == 0)
        return EXIT_SUCCESS;
    print_message(LOG_LEVEL_ERROR, err.text);
    return EXIT_SANDBAR_FAILED;
}
