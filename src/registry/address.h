/* address.h: where the repository of an image name lives. */
#pragma once

#include "image/name.h"

struct registry_address {
    char name[IMAGE_REPOSITORY_MAX + 1];  /* HOST[:PORT], as people and certs.d spell it */
    char host[IMAGE_REPOSITORY_MAX + 1];  /* HOST[:PORT] to connect to */
    char login[IMAGE_REPOSITORY_MAX + 1]; /* the key under which Docker keeps credentials */
    char path[IMAGE_REPOSITORY_MAX + sizeof "library/"];
};

/* `repository` is that of a parsed name. With no host in it, the registry is Docker Hub. */
void registry_address_of(const char *repository, struct registry_address *out);
/* How well a key of a credentials file fits: 0 if not at all, and more for a longer path. */
size_t registry_address_match(const struct registry_address *address, const char *key);
/* For a host with no port. It goes by the spelling alone, since DNS can be made to say anything. */
bool host_is_loopback(const char *host);
