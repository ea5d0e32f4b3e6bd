/* socket_address.h: an IP address and a port, as system calls take them. */
#pragma once

#include "net/cidr.h"

#include <string.h>

struct socket_address {
    union {
        struct sockaddr_in6 ipv6;
        struct sockaddr_in ipv4;
        struct sockaddr any;
    };
    socklen_t size;
};

static inline struct socket_address socket_address_of(const struct cidr *ip, uint16_t port) {
    struct socket_address address = { .size = sizeof address.ipv6 };
    if (ip->family == AF_INET) {
        address.ipv4 = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = htons(port) };
        memcpy(&address.ipv4.sin_addr, ip->bytes, sizeof address.ipv4.sin_addr);
        address.size = sizeof address.ipv4;
    } else {
        address.ipv6 = (struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = htons(port) };
        memcpy(&address.ipv6.sin6_addr, ip->bytes, sizeof address.ipv6.sin6_addr);
    }
    return address;
}

static inline struct socket_address socket_address_loopback(int family, uint16_t port) {
    const struct cidr ipv4 = { AF_INET, { 127, 0, 0, 1 }, 32 };
    const struct cidr ipv6 = { AF_INET6, { [15] = 1 }, 128 };
    return socket_address_of(family == AF_INET ? &ipv4 : &ipv6, port);
}
