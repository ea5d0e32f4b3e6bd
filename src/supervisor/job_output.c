#include "supervisor/job_streams.h"

#include "base/scope.h"
#include "supervisor/drain.h"

#include <fcntl.h>
#include <sys/ioctl.h>

enum { BULK_READ = 32 << 10, LOG_READ = 32 << 10 };
/* Large pipes count against a limit for each user, which the whole host shares. */
enum { LARGE_PIPE_SIZE = 256 << 10, LARGE_PIPES_MAX = 4 };
/* A terminal cannot say how much it holds. This is more than it can. */
enum { TERMINAL_CAPACITY = 256 << 10 };

static int release_descriptor(struct job_output *output) {
    struct supervisor *supervisor = output->job->supervisor;
    loop_watch(&supervisor->loop, &output->watch, 0);
    supervisor->large_pipes -= output->large_pipe;
    output->large_pipe = false;
    return fd_give(&output->watch.fd);
}

void job_output_close(struct job_output *output) {
    int fd = release_descriptor(output);
    drop_fd(&fd);
}

static void switch_to_bulk(struct job_output *output) {
    struct supervisor *supervisor = output->job->supervisor;
    output->bulk = true;
    output->large_pipe = supervisor->large_pipes < LARGE_PIPES_MAX &&
                         fcntl(output->watch.fd, F_GETPIPE_SZ) < LARGE_PIPE_SIZE &&
                         fcntl(output->watch.fd, F_SETPIPE_SZ, LARGE_PIPE_SIZE) > 0;
    supervisor->large_pipes += output->large_pipe;
}

static ssize_t move_to_channel(struct job_output *output, size_t limit) {
    struct flow *flow = &output->job->channel->flow;
    ssize_t moved = (output->bulk ? link_splice_from : link_send_from)(
        flow->link, flow->channel, output->stream, output->watch.fd, limit);
    if (moved > 0)
        flow->credit -= (size_t)moved;
    if (moved >= BULK_READ && !output->bulk && output->job->terminal < 0)
        switch_to_bulk(output);
    return moved;
}

static ssize_t move_to_log(struct job_output *output, size_t limit) {
    char bytes[LOG_READ];
    ssize_t got = read(output->watch.fd, bytes, MIN(limit, sizeof bytes));
    if (got > 0)
        log_append(&output->job->log, output->stream, bytes, (size_t)got);
    return got;
}

/* Returns false if there is no room. */
static bool move_once(struct job_output *output) {
    struct job *job = output->job;
    size_t room = job->channel ? channel_room(job->channel) : SIZE_MAX;
    if (room == 0)
        return false;
    size_t limit = MIN(room, output->left);
    ssize_t moved = job->channel ? move_to_channel(output, limit) : move_to_log(output, limit);
    if (moved == 0 || (moved < 0 && errno != EAGAIN))
        job_output_close(output);
    else if (job->sealed)
        output->left = moved > 0 ? output->left - (size_t)moved : 0;
    return true;
}

void job_output_pump(struct job_output *output) {
    struct job *job = output->job;
    bool has_room = true;
    /* A running job gets one read a turn, so that the others get theirs. */
    while (has_room && output->watch.fd >= 0 && output->left > 0) {
        has_room = move_once(output);
        if (!job->sealed)
            break;
    }
    if (output->watch.fd < 0)
        return;
    if (output->left == 0)
        drain(&job->supervisor->loop, release_descriptor(output));
    else if (loop_watch(&job->supervisor->loop, &output->watch, has_room ? EPOLLIN : 0) < 0)
        job_output_close(output);
}

void job_output_seal(struct job_output *output) {
    int held = TERMINAL_CAPACITY;
    if (output->watch.fd >= 0 && output->job->terminal < 0)
        ioctl(output->watch.fd, FIONREAD, &held);
    output->left = (size_t)held;
}

static void on_output(void *context, uint32_t events) {
    struct job_output *output = context;
    if (events == EPOLLHUP && output->job->terminal < 0)
        job_output_close(output);
    else
        job_output_pump(output);
    job_settle(output->job);
}

void job_output_init(struct job *job, enum stream stream) {
    struct job_output *output = &job->outputs[stream - STREAM_STDOUT];
    *output = (struct job_output){ .watch = { -1, on_output, .context = output },
                                   .job = job,
                                   .stream = stream,
                                   .left = SIZE_MAX };
}
