/* operation.h: the `patch` request (protocol/patch.h), as a worker carries it out. */
#pragma once

#include "files/worker.h"

extern const struct file_operation patch_operation;
