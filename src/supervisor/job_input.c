#include "supervisor/job_streams.h"

#include <errno.h>
#include <termios.h>
#include <unistd.h>

/* A terminal's end-of-file keys are not the client's bytes, and earn no credit. */
static void release(struct job *job, size_t size) {
    if (job->channel && !job->input.ended)
        flow_release(&job->channel->flow, size);
}

void job_input_close(struct job *job) {
    release(job, job->input.pending.size);
    buffer_free(&job->input.pending);
    loop_drop(&job->supervisor->loop, &job->input.watch);
}

static void write_pending(void *context, uint32_t events) {
    (void)events;
    struct job *job = context;
    struct job_input *input = &job->input;
    struct buffer *pending = &input->pending;
    ssize_t written = pending->size > 0 ? write(input->watch.fd, pending->data, pending->size) : 0;
    if (written > 0) {
        buffer_consume(pending, (size_t)written);
        release(job, (size_t)written);
    }
    bool failed = written < 0 && errno != EAGAIN;
    if (failed || (input->ended && pending->size == 0) ||
        loop_watch(&job->supervisor->loop, &input->watch, pending->size > 0 ? EPOLLOUT : 0) < 0)
        job_input_close(job);
}

/* A terminal cannot be half closed. The first key ends a line that has no newline yet. */
static void type_end_of_file(struct job *job) {
    struct termios modes;
    if (tcgetattr(job->terminal, &modes) < 0 || modes.c_cc[VEOF] == _POSIX_VDISABLE)
        return;
    if (job->input.mid_line && (modes.c_lflag & ICANON))
        buffer_append(&job->input.pending, &modes.c_cc[VEOF], 1);
    buffer_append(&job->input.pending, &modes.c_cc[VEOF], 1);
}

void job_input_write(struct job *job, const char *data, size_t size) {
    struct job_input *input = &job->input;
    if (input->watch.fd < 0 || input->ended) {
        release(job, size);
        return;
    }
    if (size > 0) {
        buffer_append(&input->pending, data, size);
        input->mid_line = data[size - 1] != '\n' && data[size - 1] != '\r';
    } else {
        input->ended = true;
        if (job->terminal >= 0)
            type_end_of_file(job);
    }
    if (!input->watch.events)
        write_pending(job, EPOLLOUT);
}

void job_input_init(struct job *job) {
    job->input = (struct job_input){ .watch = { -1, write_pending, .context = job } };
}
