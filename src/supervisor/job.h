/* job.h: a command that the supervisor has started. Its output goes to the channel that is
 * attached, or else to its log. It ends with its first process, whatever that leaves running. */
#pragma once

#include "supervisor/channel.h"
#include "supervisor/job_log.h"

enum job_state {
    JOB_RUNNING,
    JOB_ENDING, /* the process has been reaped, and the last output is on its way */
    JOB_ENDED,  /* only a detached job is kept in this state, for its log */
};

struct job_input {
    struct watch watch;
    struct buffer pending; /* at most the channel's window */
    bool ended, mid_line;
};

struct job_output {
    struct watch watch;
    struct job *job;
    enum stream stream;
    size_t left; /* what is still the job's to deliver; no limit while it runs */
    bool bulk, large_pipe;
};

struct job {
    TAILQ_ENTRY(job) entry;
    struct supervisor *supervisor;
    enum job_state state;
    bool main, detached;
    struct job_result result; /* the id and the pid from the start */
    int64_t started_ns;
    struct timer seal_timer; /* the end of the grace for children that still hold its output */
    bool sealed;

    struct channel *channel;
    struct job_log log;
    struct job_input input;
    struct job_output outputs[2];
    unsigned turn; /* which output goes first, so that a flood on one does not starve the other */
    int terminal;  /* its slave side, or -1; while this is open the master never reads an end */
};

/* Returns NULL on failure, with the status for a command that could not start in `exit_code`. */
struct job *job_start(struct supervisor *supervisor, const struct exec_request *request,
                      int *exit_code, struct error *err);
struct job *job_find(const struct supervisor *supervisor, uint32_t id);
/* Does nothing once the job's process has been reaped: the pid may be another's. */
void job_signal(const struct job *job, struct signal_message message);
/* For every child that has been reaped, whether it is a job's or not. */
void job_note_exit(struct supervisor *supervisor, pid_t pid, int wait_status);
/* Finishes a job that is ending, if all its output has been delivered. This may free it. */
void job_settle(struct job *job);

/* Joins the channel to the job's streams. It gets the result when the job has ended. */
void job_attach(struct job *job, struct channel *channel);
/* Answers with what is known of the job now. */
void job_answer(const struct job *job, struct channel *channel);
