/* verbs.h: the verbs of `sandbar`. `argv[0]` is the verb. Each returns the status to exit with,
 * or a negative errno with `err` set, which main prints before it exits with 125. */
#pragma once

#include "base/error.h"

int cmd_run(int argc, char **argv, struct error *err);
int cmd_up(int argc, char **argv, struct error *err);
int cmd_exec(int argc, char **argv, struct error *err);
int cmd_input(int argc, char **argv, struct error *err);
int cmd_call(int argc, char **argv, struct error *err);
int cmd_cp(int argc, char **argv, struct error *err);
int cmd_jobs(int argc, char **argv, struct error *err);
int cmd_logs(int argc, char **argv, struct error *err);
int cmd_kill(int argc, char **argv, struct error *err);
int cmd_read(int argc, char **argv, struct error *err);
int cmd_write(int argc, char **argv, struct error *err);
int cmd_ls(int argc, char **argv, struct error *err);
int cmd_mkdir(int argc, char **argv, struct error *err);
int cmd_patch(int argc, char **argv, struct error *err);
int cmd_sh(int argc, char **argv, struct error *err);
int cmd_session(int argc, char **argv, struct error *err);
int cmd_bridge(int argc, char **argv, struct error *err);
int cmd_ps(int argc, char **argv, struct error *err);
int cmd_inspect(int argc, char **argv, struct error *err);
int cmd_stop(int argc, char **argv, struct error *err);
int cmd_create(int argc, char **argv, struct error *err);
int cmd_start(int argc, char **argv, struct error *err);
int cmd_restart(int argc, char **argv, struct error *err);
int cmd_port(int argc, char **argv, struct error *err);
int cmd_pause(int argc, char **argv, struct error *err);
int cmd_unpause(int argc, char **argv, struct error *err);
int cmd_wait(int argc, char **argv, struct error *err);
int cmd_stats(int argc, char **argv, struct error *err);
int cmd_rollback(int argc, char **argv, struct error *err);
int cmd_fork(int argc, char **argv, struct error *err);
int cmd_rm(int argc, char **argv, struct error *err);
int cmd_snapshot(int argc, char **argv, struct error *err);
int cmd_diff(int argc, char **argv, struct error *err);
int cmd_import(int argc, char **argv, struct error *err);
int cmd_load(int argc, char **argv, struct error *err);
int cmd_pull(int argc, char **argv, struct error *err);
int cmd_images(int argc, char **argv, struct error *err);
int cmd_rmi(int argc, char **argv, struct error *err);
int cmd_history(int argc, char **argv, struct error *err);
int cmd_tag(int argc, char **argv, struct error *err);
int cmd_save(int argc, char **argv, struct error *err);
int cmd_prune(int argc, char **argv, struct error *err);
int cmd_image(int argc, char **argv, struct error *err);
int cmd_image_inspect(int argc, char **argv, struct error *err);
int cmd_plugin(int argc, char **argv, struct error *err);
int cmd_plugin_list(int argc, char **argv, struct error *err);
int cmd_mcp(int argc, char **argv, struct error *err);
int cmd_serve(int argc, char **argv, struct error *err);
int cmd_doctor(int argc, char **argv, struct error *err);
int cmd_register(int argc, char **argv, struct error *err);
