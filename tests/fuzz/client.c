/* The input is all that a supervisor sends. Its first byte chooses how the client is used. */
#include "base/scope.h"
#include "client/attach.h"
#include "wire/frame.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { FRAMED = 1, DETACHED = 2, WITH_INPUT = 4, GREETED = 8 };

static int play(uint8_t mode, const uint8_t *data, size_t size) {
    static const char hello[] = "\5\0\0\0\0\0\0\34{\"type\":\"hello\",\"version\":1}";
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) < 0 ||
        send(ends[1], hello, mode & GREETED ? sizeof hello - 1 : 0, 0) < 0 ||
        send(ends[1], data, size, 0) < 0)
        abort();
    close(ends[1]);
    return ends[0];
}

static void decode_frames(const uint8_t *data, size_t size) {
    struct frame frame;
    struct error err;
    for (ssize_t used; (used = frame_parse(data, size, &frame, &err)) > 0; data += used) {
        if ((size_t)used > size || frame.data + frame.size != data + used)
            abort();
        size -= (size_t)used;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0)
        return 0;
    decode_frames(data + 1, size - 1);
    AUTO_FD int socket = play(data[0], data + 1, size - 1);
    AUTO_FD int null = open("/dev/null", O_RDWR);
    int saved[3];
    for (int fd = 0; fd < 3; fd++) {
        saved[fd] = dup(fd);
        dup2(null, fd);
    }

    const char *words[] = { "true", NULL };
    struct exec_request request = { .arguments = { words, 1 },
                                    .detach = data[0] & DETACHED,
                                    .input = data[0] & WITH_INPUT };
    struct job_result result;
    struct error err;
    int status = attach_run(socket, &request, data[0] & FRAMED ? ATTACH_FRAMED : ATTACH_PLAIN,
                            &result, &err);

    for (int fd = 0; fd < 3; fd++) {
        dup2(saved[fd], fd);
        close(saved[fd]);
    }
    if (result.exit_code < 0 || result.exit_code > 255)
        abort();
    if (status < 0 && (result.exit_code < EXIT_SANDBAR_FAILED || strpbrk(err.text, "\033\a\r\n")))
        abort();
    return 0;
}
