/* operations.h: the operations on one path (docs/files.md). client/files.h is their other end. */
#pragma once

#include "files/worker.h"

extern const struct file_operation read_operation, write_operation, list_operation, stat_operation,
    mkdir_operation;
