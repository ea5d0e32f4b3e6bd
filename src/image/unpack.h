/* unpack.h: unpacks an untrusted archive in a confined process. */
#pragma once

#include "image/extract.h"

/* Fills the empty folder at the absolute `path` with LAYER_ROOT and LAYER_ARCHIVE. The process has
 * its own mount, network, IPC and pid namespaces, that folder as its root with no usable devices or
 * programs, and only the capabilities that give files their metadata. It dies with its caller. */
int unpack_confined(int input, const char *path, uint64_t size_limit, struct layer_facts *facts,
                    struct error *err);
