/* sandbox_flags.h: the flags that describe a new sandbox. */
#pragma once

#include "cmd/options.h"
#include "sandbox/config.h"

/* options_parse() for a verb that takes these flags after its own, and the image as its first
 * operand. Fills in what they decide in `config`, and gives the other operands as its command. */
int sandbox_flags_parse(const struct usage *usage, int argc, char **argv, struct arena *arena,
                        struct sandbox_config *config, struct error *err);
