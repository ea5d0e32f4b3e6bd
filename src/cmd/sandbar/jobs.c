#include "client/jobs.h"
#include "base/clock.h"
#include "base/text.h"
#include "cmd/options.h"
#include "cmd/sandbar/job_target.h"
#include "cmd/sandbar/template.h"
#include "cmd/sandbar/verbs.h"
#include "cmd/table.h"
#include "wire/characters.h"

enum { COMMAND_WIDTH = 60 };

static const char *show_state(const struct job_status *job, struct arena *arena) {
    static const char *const endings[] = { [JOB_END_OTHER] = "exited",
                                           [JOB_END_EXIT] = "exited",
                                           [JOB_END_SIGNAL] = "killed",
                                           [JOB_END_TIMEOUT] = "timed out",
                                           [JOB_END_OUT_OF_MEMORY] = "out of memory" };
    if (job->phase != JOB_PHASE_EXITED)
        return job->phase == JOB_PHASE_WAITING ? "waiting for input" : "running";
    return arena_format(arena, "%s (%d)", endings[job->result.reason], job->result.exit_code);
}

static const char *show_duration(uint64_t nanoseconds, struct arena *arena) {
    unsigned long long seconds = nanoseconds / 1000000000;
    if (seconds < 60)
        return arena_format(arena, "%.1fs", (double)nanoseconds / 1e9);
    if (seconds < 3600)
        return arena_format(arena, "%llum%02llus", seconds / 60, seconds % 60);
    return arena_format(arena, "%lluh%02llum", seconds / 3600, seconds / 60 % 60);
}

static const char *shorten(const char *command, struct arena *arena) {
    if (strlen(command) <= COMMAND_WIDTH)
        return command;
    return arena_format(arena, "%.*s...", (int)characters_whole(command, COMMAND_WIDTH - 3),
                        command);
}

static int print_table(struct job_list jobs, bool whole, struct arena *arena, struct error *err) {
    static const char *const header[] = { "JOB", "PID", "STATE", "TIME", "COMMAND" };
    struct table table = { .columns = COUNT_OF(header) };
    table_add_row(&table, header);
    FOR_EACH(job, jobs)
        table_add_row(&table, (const char *[]){
                                  arena_format(arena, "%u", job->result.job),
                                  arena_format(arena, "%u", job->result.pid),
                                  show_state(job, arena),
                                  show_duration(job->result.duration_ns, arena),
                                  whole ? job->command : shorten(job->command, arena),
                              });
    return table_print(&table, err);
}

static void encode_job(const struct job_status *job, struct buffer *out) {
    struct json_writer writer = json_writer_open(out, JSON_COMPACT);
    json_begin_object(&writer, NULL);
    json_put_u64(&writer, "id", job->result.job);
    json_put_u64(&writer, "pid", job->result.pid);
    json_put_string(&writer, "command", job->command);
    json_put_string(&writer, "state", name_of(job_phase_names, job->phase));
    json_put_string(&writer, "reason", name_of(job_end_names, job->result.reason));
    if (job->phase == JOB_PHASE_EXITED)
        json_put_i64(&writer, "exit_code", job->result.exit_code);
    else
        json_put_null(&writer, "exit_code");
    json_put_u64(&writer, "duration_ms", job->result.duration_ns / 1000000);
    json_put_bool(&writer, "detached", job->detached);
    json_put_bool(&writer, "main", job->main);
    json_end_object(&writer);
    json_writer_close(&writer);
}

static int print_formatted(struct job_list jobs, const char *format, struct error *err) {
    AUTO_BUFFER struct buffer output = { 0 };
    FOR_EACH(job, jobs) {
        AUTO_BUFFER struct buffer object = { 0 };
        encode_job(job, &object);
        if (template_render(format, buffer_text(&object), &output, err) < 0)
            return -err->code;
    }
    return output_print(&output, err);
}

static int list_jobs(const char *name, struct arena *arena, struct job_list *jobs,
                     struct error *err) {
    AUTO_JOB_TARGET struct job_target target = { 0 };
    if (job_target_connect(name, &target, err) < 0)
        return -err->code;
    return client_list_jobs(&target.client, clock_now_ms() + JOBS_ANSWER_TIMEOUT_MS, arena, jobs,
                            err);
}

int cmd_jobs(int argc, char **argv, struct error *err) {
    const char *format = "table";
    bool quiet = false, whole = false;
    const struct option_row options[] = {
        { "quiet", 'q', OPTION_FLAG, &quiet, NULL, "print only the ids" },
        { "format", 0, OPTION_STRING, &format, "FORMAT",
          "table, json (an object a line) or a template" },
        { "no-trunc", 0, OPTION_FLAG, &whole, NULL, "show commands of up to 1 KiB whole" },
        { 0 },
    };
    const struct usage usage = {
        .synopsis = "sandbar jobs [OPTIONS] NAME",
        .description = "Lists a sandbox's running commands, and how its background jobs ended.\n\n"
                       "Examples:\n"
                       "  sandbar exec -d work make\n"
                       "  sandbar jobs --format '{{.id}} {{.state}}' work",
        .options = options,
        .min_operands = 1,
        .max_operands = 1,
        .flags_after_operands = true,
    };
    AUTO_ARENA struct arena arena = { 0 };
    struct strings names = { 0 };
    struct job_list jobs = { 0 };
    if (options_parse(&usage, argc, argv, &arena, &names, err) < 0)
        return -err->code;
    if (quiet)
        format = "{{.id}}";
    bool as_table = text_equal(format, "table");
    if ((!as_table && template_check(format, err) < 0) ||
        list_jobs(names.items[0], &arena, &jobs, err) < 0)
        return -err->code;
    return as_table ? print_table(jobs, whole, &arena, err) : print_formatted(jobs, format, err);
}
