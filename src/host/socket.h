/* TCP sockets and their addresses. What can fail does so with errno set. */
#pragma once

#include <netinet/in.h>

#include "core/address.h"

typedef struct {
    jb_address address;
    uint16_t port;
} jb_peer;

static inline bool jb_peer_equal(jb_peer a, jb_peer b)
{
    return a.port == b.port && jb_address_equal(a.address, b.address);
}

typedef struct {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
    socklen_t len;
} jb_sockaddr;

/* The family of socket that reaches an address without mapping. */
int jb_family_of(jb_address address);

jb_sockaddr jb_sockaddr_of(jb_peer peer, int family);

/* False unless it is a whole IPv4 or IPv6 address. */
JB_MUST_USE bool jb_sockaddr_read(const jb_sockaddr *address, jb_peer *out);

JB_MUST_USE bool jb_socket_name(int fd, jb_peer *out);
JB_MUST_USE bool jb_socket_peer(int fd, jb_peer *out);

/* The option's value, or -1. */
int jb_socket_get(int fd, int level, int option);
void jb_socket_set(int fd, int level, int option, int value);

/* TCP_CLOSE, TCP_ESTABLISHED and so on, or -1 for what is no TCP socket. */
int jb_socket_state(int fd);

/* Sets what a relayed socket needs. Those that a listener accepts inherit it. */
void jb_socket_tune(int fd);

/* For a socket on the jail's loopback, before it connects or listens. A host's default of BBR would
 * set a timer for each packet there, where nothing can be congested. */
void jb_socket_unpace(int fd);

JB_MUST_USE bool jb_socket_listen(int fd, jb_peer at);

/* Makes its closing a reset. */
void jb_socket_abort(int fd);

/* Whether bytes wait to be read from it, or to be sent by it. */
bool jb_socket_unread(int fd);
bool jb_socket_unsent(int fd);
