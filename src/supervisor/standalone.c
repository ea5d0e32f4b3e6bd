#include "supervisor/standalone.h"

#include "base/text.h"
#include "supervisor/plugins.h"

#include <stdio.h>
#include <unistd.h>

static void on_started(void *context, const struct error *failure) {
    struct supervisor *supervisor = context;
    if (!failure) {
        dprintf(STDOUT_FILENO, "ready\n");
        dup2(supervisor->null, STDOUT_FILENO);
        dup2(supervisor->null, STDERR_FILENO);
        return;
    }
    AUTO_BUFFER struct buffer text = { 0 };
    text_append_printable(&text, failure->text);
    dprintf(STDERR_FILENO, "%s\n", buffer_text(&text));
    supervisor->exit_code = EXIT_SANDBAR_FAILED;
    supervisor->stopping = true;
}

int standalone_start(struct supervisor *supervisor, struct error *err) {
    for (char **entry = environ; *entry; entry++)
        if (**entry != '=' && strchr(*entry, '='))
            *LIST_ADD(&supervisor->defaults_arena, supervisor->defaults.environment) = *entry;
    return plugins_start(supervisor, on_started, supervisor, err);
}
