#include "cmd/sandbar/job_target.h"

#include "base/number.h"
#include "sandbox/sandbox.h"

#include <errno.h>
#include <unistd.h>

int job_target_parse(const char *text, uint32_t *job, struct error *err) {
    uint64_t id = 0;
    if (number_parse_u64(text, UINT32_MAX, &id, err) < 0 || id == 0)
        return error_set(err, EINVAL, "--job: no such job: '%s'; 'sandbar jobs' lists the ids",
                         text);
    *job = (uint32_t)id;
    return 0;
}

int job_target_connect(const char *name, struct job_target *target, struct error *err) {
    AUTO_HOME struct home home = { 0 };
    if (home_open(&home, err) < 0)
        return -err->code;
    int socket = sandbox_connect(&home, name, err);
    if (socket < 0)
        return socket;
    target->open = true;
    return client_open(&target->client, socket, socket, err);
}

void job_target_close(struct job_target *target) {
    if (!target->open)
        return;
    close(target->client.link.input);
    client_close(&target->client);
    target->open = false;
}
