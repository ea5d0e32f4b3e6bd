/* job_target.h: what the verbs that name a sandbox's jobs share. */
#pragma once

#include "client/client.h"

/* The value of --job. */
int job_target_parse(const char *text, uint32_t *job, struct error *err);

struct job_target {
    bool open;
    struct client client;
};

/* Connects to the supervisor of a running sandbox. */
int job_target_connect(const char *name, struct job_target *target, struct error *err);
/* Safe on a zeroed target. */
void job_target_close(struct job_target *target);
#define AUTO_JOB_TARGET __attribute__((cleanup(job_target_close)))
