#include "registry/address.h"

#include "base/memory.h"
#include "base/scope.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <strings.h>

#define HUB_HOST "registry-1." IMAGE_DEFAULT_REGISTRY
#define HUB_INDEX "index." IMAGE_DEFAULT_REGISTRY

void registry_address_of(const char *repository, struct registry_address *out) {
    const char *name = IMAGE_DEFAULT_REGISTRY, *path = repository;
    size_t size = strlen(name);
    if (image_repository_has_host(repository)) {
        name = repository;
        size = strcspn(repository, "/");
        path = repository + size + 1;
    }
    snprintf(out->name, sizeof out->name, "%.*s", (int)size, name);
    bool is_hub = text_equal(out->name, IMAGE_DEFAULT_REGISTRY);
    snprintf(out->host, sizeof out->host, "%s", is_hub ? HUB_HOST : out->name);
    snprintf(out->login, sizeof out->login, "%s", is_hub ? "https://" HUB_INDEX "/v1/" : out->name);
    snprintf(out->path, sizeof out->path, "%s%s", is_hub && !strchr(path, '/') ? "library/" : "",
             path);
}

size_t registry_address_match(const struct registry_address *address, const char *key) {
    const char *url = text_after(key, "https://") ?: text_after(key, "http://");
    const char *start = url ?: key;
    AUTO_FREE char *host = xstrndup(start, strcspn(start, "/"));
    bool is_hub = text_equal(host, HUB_INDEX) || text_equal(host, HUB_HOST);
    if (strcasecmp(is_hub ? IMAGE_DEFAULT_REGISTRY : host, address->name) != 0)
        return 0;
    if (url) /* the path of a URL is the API's, not a repository's */
        return 1;
    const char *path = text_after(start + strlen(host), "/");
    if (text_is_empty(path))
        return 2;
    const char *rest = text_after(address->path, path);
    return rest && (!*rest || *rest == '/') ? 2 + strlen(path) : 0;
}

bool host_is_loopback(const char *host) {
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return strcasecmp(host, "localhost") == 0 || text_equal(host, "[::1]");
}
