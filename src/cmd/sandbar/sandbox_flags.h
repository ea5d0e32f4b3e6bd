/* sandbox_flags.h: the flags that describe a new sandbox. */
#pragma once

#include "cmd/options.h"
#include "sandbox/config.h"

/* options_parse() for a verb that takes these flags after its own, and the image as its first
 * operand. Fills in what they decide in `config`, and gives the other operands as its command.
 * A limit, a ttl or a network that is not given stays as it is there. */
int sandbox_flags_parse(const struct usage *usage, int argc, char **argv, struct arena *arena,
                        struct sandbox_config *config, struct error *err);
/* The same without --name and --pull, for a sandbox that is made from another. */
int sandbox_flags_parse_twin(const struct usage *usage, int argc, char **argv, struct arena *arena,
                             struct sandbox_config *config, struct error *err);
/* sandbox_flags_parse() with no side effect: `*pull` is for pull_by_policy(). With no operand, the
 * image is NULL. */
int sandbox_flags_read(const struct usage *usage, int argc, char **argv, struct arena *arena,
                       struct sandbox_config *config, const char **pull, struct error *err);

/* Rows for the verbs that give the sandbox a main command. */
// clang-format off
#define MAIN_COMMAND_ROWS(config)                                                                  \
    { "interactive", 'i', OPTION_FLAG, &(config)->input, NULL, "pass standard input on" },         \
    { "tty", 't', OPTION_FLAG, &(config)->terminal, NULL, "give the command a terminal" },         \
    { "entrypoint", 0, OPTION_STRING, &(config)->entrypoint, "PROGRAM", "replace the image's" }
// clang-format on
/* Applies the flags that are true or false, for which a parsed config cannot say "not given". */
int sandbox_flags_switch_twin(const struct usage *usage, int argc, char **argv,
                              struct sandbox_config *twin, struct error *err);
