/* copy.h: the inside end of `sandbar cp`. client/copy.h is the other. */
#pragma once

#include "files/worker.h"

extern const struct file_operation copy_in_operation, copy_out_operation;
