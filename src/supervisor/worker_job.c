#include "supervisor/worker_job.h"

#include "base/scope.h"
#include "supervisor/job_streams.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>

/* A worker that has timed out gets this long to clean up before it is killed. */
enum { CLEAN_UP_MS = 1000 };

/* Memory that the supervisor shares with one worker. */
struct exchange {
    struct input_tally input;
    bool finished;
    struct error failure;           /* its code is 0 on success */
    char result[WORKER_RESULT_MAX]; /* a JSON object */
    size_t result_size;
};

struct assignment {
    const struct file_operation *operation;
    const struct file_scope *request;
    struct exchange *exchange;
};

static void work(void *context) {
    const struct assignment *assignment = context;
    struct exchange *exchange = assignment->exchange;
    int64_t timeout_ms = (int64_t)assignment->request->timeout_ms;
    struct itimerval timeout = { .it_value = { timeout_ms / 1000, timeout_ms % 1000 * 1000 } };
    setitimer(ITIMER_REAL, &timeout, NULL);

    AUTO_BUFFER struct buffer result = { 0 };
    struct json_writer writer = json_writer_open(&result, JSON_COMPACT);
    json_begin_object(&writer, NULL);
    struct worker worker = { .tally = &exchange->input,
                             .signals = -1,
                             .result = &writer,
                             .context = assignment->operation->context };
    struct error err;
    if (assignment->operation->run(&worker, assignment->request, &err) < 0)
        exchange->failure = err;
    json_end_object(&writer);
    json_writer_close(&writer);
    exchange->result_size = MIN(result.size, sizeof exchange->result);
    memcpy(exchange->result, result.data, exchange->result_size);
    exchange->finished = true;
}

static int explain_death(const struct job_result *result, struct error *err) {
    if (result->reason == JOB_END_TIMEOUT || result->signal == SIGALRM)
        return error_set(err, ETIMEDOUT, "the file operation timed out");
    if (result->reason == JOB_END_OUT_OF_MEMORY)
        return error_set(err, ENOMEM, "the sandbox ran out of memory during the file operation");
    return error_set(err, ECANCELED, "the file operation was ended with status %d",
                     result->exit_code);
}

static int answer(const struct job *job, struct channel *channel, struct error *err) {
    const struct exchange *exchange = job->owner;
    if (!exchange->finished)
        return explain_death(&job->result, err);
    if (exchange->failure.code) {
        *err = exchange->failure;
        return -err->code;
    }
    AUTO_ARENA struct arena arena = { 0 };
    const struct json *members;
    if (json_parse(exchange->result, exchange->result_size, &arena, &members, err) < 0)
        return error_wrap(err, "the file operation's result");
    struct json_writer writer = channel_begin_result(channel);
    JSON_FOR_EACH(member, members)
        json_put_tree(&writer, member->key, member);
    channel_end_result(channel, &writer);
    return 0;
}

static void conclude(struct job *job) {
    struct channel *channel = memory_give(&job->channel);
    struct error err;
    if (channel && answer(job, channel, &err) < 0)
        channel_fail(channel, &err, EXIT_SANDBAR_FAILED);
    munmap(job->owner, sizeof(struct exchange));
}

static void on_input(void *context, const char *data, size_t size) {
    struct job *job = context;
    struct exchange *exchange = job->owner;
    if (!exchange->input.ended) {
        exchange->input.size += size;
        exchange->input.ended = size == 0;
    }
    job_input_write(job, data, size);
}

static void attach(struct job *job, struct channel *channel) {
    static struct channel_handlers handlers;
    job_attach(job, channel);
    handlers = *channel->handlers;
    handlers.input = on_input;
    channel->handlers = &handlers;
}

int worker_job_serve(struct request *request, const struct file_operation *operation,
                     struct error *err) {
    struct file_scope *scope = arena_alloc(&request->arena, 1, operation->request_size);
    if (request_decode(request, operation->fields, scope, err) < 0)
        return -err->code;
    if (request->supervisor->stopping)
        return error_set(err, ESHUTDOWN, "the sandbox is stopping");
    struct exchange *exchange =
        mmap(NULL, sizeof *exchange, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (exchange == MAP_FAILED)
        return error_errno(err, "share memory with a worker");

    struct exec_request exec = {
        .settings = { .user = scope->user, .directory = scope->directory },
        .input = operation->takes_input,
        .timeout_ms = scope->timeout_ms ? scope->timeout_ms + CLEAN_UP_MS : 0,
    };
    struct assignment assignment = { operation, scope, exchange };
    struct job *job =
        job_start_function(request->supervisor, &exec, (struct spawn_function){ work, &assignment },
                           &request->exit_code, err);
    if (!job) {
        munmap(exchange, sizeof *exchange);
        return -err->code;
    }
    job->conclude = conclude;
    job->owner = exchange;
    attach(job, request->channel);
    return 0;
}
