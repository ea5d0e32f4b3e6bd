#include "base/text.h"
#include "protocol/prefix.h"
#include "supervisor/supervisor.h"

#include <stdio.h>
#include <unistd.h>

static const char usage[] =
    "Usage: sandbar-supervisor [--stdio | --one-client | --services | --services-beside]\n"
    "Runs commands inside a sandbox. sandbar starts it; people need not.\n"
    "\n"
    "  --stdio        serve one connection on stdin and stdout, not descriptors 3 and 4\n"
    "  --one-client   exit when the first client has gone\n"
    "  --services     only run the plugins' services; print a line once they are ready\n"
    "  --services-beside  the same, until the process ends whose pidfd is stdin\n";

int main(int argc, char **argv) {
    struct supervisor_options options = { SUPERVISOR_OWNER_FD, SUPERVISOR_OWNER_FD,
                                          .listener = SUPERVISOR_LISTENER_FD };
    if (argc == 2 && text_equal(argv[1], "--stdio")) {
        options = (struct supervisor_options){ STDIN_FILENO, STDOUT_FILENO, .listener = -1 };
    } else if (argc == 2 && text_equal(argv[1], "--one-client")) {
        options.one_client = true;
    } else if (argc == 2 && text_equal(argv[1], "--services")) {
        options = (struct supervisor_options){ -1, -1, -1, .standalone = true };
    } else if (argc == 2 && text_equal(argv[1], "--services-beside")) {
        options = (struct supervisor_options){ -1, -1, -1, .standalone = true, .beside = true };
    } else if (argc > 1) {
        bool asked = text_equal(argv[1], "--help");
        fputs(usage, asked ? stdout : stderr);
        return asked ? 0 : EXIT_SANDBAR_FAILED;
    }
    struct error err;
    int status = supervisor_run(options, &err);
    if (status >= 0)
        return status;
    fprintf(stderr, "sandbar-supervisor: %s\n", err.text);
    return EXIT_SANDBAR_FAILED;
}
