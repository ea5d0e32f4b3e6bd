/* probe: what tests need inside a container and a shell cannot do. Static, so that it also runs
 * on an empty image. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static long number(const char *text) {
    return (long)strtoul(text, NULL, 0);
}

static int report(long result) {
    if (result < 0)
        printf("errno %d\n", errno);
    else
        puts("ok");
    return 0;
}

static int probe_echo(char **args) {
    for (; *args; args++)
        printf("%s%s", *args, args[1] ? " " : "");
    return puts("") < 0;
}

static int probe_exit(char **args) {
    return (int)number(args[0]);
}

static int probe_pause(char **args) {
    (void)args;
    puts("ready");
    fflush(stdout);
    for (;;)
        pause();
    return 0;
}

static int probe_syscall(char **args) {
    long words[7] = { 0 };
    for (size_t i = 0; i < 7 && args[i]; i++)
        words[i] = number(args[i]);
    return report(syscall(words[0], words[1], words[2], words[3], words[4], words[5], words[6]));
}

static int probe_open(char **args) {
    int mode = strcmp(args[1], "rw") == 0 ? O_RDWR : args[1][0] == 'w' ? O_WRONLY : O_RDONLY;
    return report(open(args[0], mode | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
}

static int probe_allocate(char **args) {
    size_t size = (size_t)number(args[0]) << 20;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return report(-1);
    memset(memory, 1, size);
    return report(0);
}

/* The children stay until the probe ends and so closes their pipe. */
static int probe_fork(char **args) {
    int ends[2];
    long made = 0;
    if (pipe(ends) < 0)
        return 1;
    for (pid_t pid; made < number(args[0]) && (pid = fork()) >= 0; made++) {
        if (pid == 0) {
            char byte;
            close(ends[1]);
            _exit(read(ends[0], &byte, 1) != 0);
        }
    }
    printf("%ld\n", made);
    return 0;
}

static const struct verb {
    const char *name;
    int required;
    int (*run)(char **args);
    const char *usage;
} verbs[] = {
    { "echo", 0, probe_echo, "[WORD...]" },
    { "exit", 1, probe_exit, "STATUS" },
    { "pause", 0, probe_pause, "- prints `ready` and waits" },
    { "syscall", 1, probe_syscall, "NUMBER [ARGUMENT...] - prints `ok` or `errno N`" },
    { "open", 2, probe_open, "PATH r|w|rw - prints `ok` or `errno N`" },
    { "allocate", 1, probe_allocate, "MIB - touches that much memory and prints `ok`" },
    { "fork", 1, probe_fork, "COUNT - prints how many children it could have at once" },
    { 0 },
};

int main(int argc, char **argv) {
    for (const struct verb *verb = verbs; verb->name; verb++)
        if (argc >= 2 + verb->required && strcmp(argv[1], verb->name) == 0)
            return verb->run(argv + 2);
    for (const struct verb *verb = verbs; verb->name; verb++)
        fprintf(stderr, "probe %s %s\n", verb->name, verb->usage);
    return 2;
}
