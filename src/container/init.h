/* init.h: a container's first process, from its clone to its program. */
#pragma once

#include "container/launch.h"

launch_steps init_steps;
