/* environment.h: what plugins add to the environment of a process that no supervisor starts. */
#pragma once

#include "plugin/store.h"

/* The plugins' variables, as NAME=VALUE. */
struct strings plugin_variables(const struct plugin_set *set, struct arena *arena);
/* A new list, whose PATH ends with the plugins' commands, and which has those of `variables` that
 * `environment` lacks. */
struct strings plugin_environment(struct strings environment, struct strings variables,
                                  struct arena *arena);
