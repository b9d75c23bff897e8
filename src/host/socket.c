#include "host/socket.h"

#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

int jb_family_of(jb_address address)
{
    return jb_address_is_v4(address) ? AF_INET : AF_INET6;
}

jb_sockaddr jb_sockaddr_of(jb_peer peer, int family)
{
    if (family == AF_INET)
        return (jb_sockaddr){
            .v4 = { AF_INET, htons(peer.port), { htonl(jb_address_v4(peer.address)) }, { 0 } },
            .len = sizeof(struct sockaddr_in),
        };
    jb_sockaddr address = {
        .v6 = { .sin6_family = AF_INET6, .sin6_port = htons(peer.port) },
        .len = sizeof(struct sockaddr_in6),
    };
    memcpy(&address.v6.sin6_addr, peer.address.bytes, sizeof peer.address.bytes);
    return address;
}

bool jb_sockaddr_read(const jb_sockaddr *address, jb_peer *out)
{
    if (address->len >= sizeof address->v4 && address->any.sa_family == AF_INET) {
        out->address = jb_address_of_v4(ntohl(address->v4.sin_addr.s_addr));
        out->port = ntohs(address->v4.sin_port);
        return true;
    }
    if (address->len < offsetof(struct sockaddr_in6, sin6_scope_id) ||
        address->any.sa_family != AF_INET6)
        return false;
    memcpy(out->address.bytes, &address->v6.sin6_addr, sizeof out->address.bytes);
    out->port = ntohs(address->v6.sin6_port);
    return true;
}

bool jb_socket_name(int fd, jb_peer *out)
{
    jb_sockaddr address = { .len = sizeof address.v6 };
    return getsockname(fd, &address.any, &address.len) == 0 && jb_sockaddr_read(&address, out);
}

bool jb_socket_peer(int fd, jb_peer *out)
{
    jb_sockaddr address = { .len = sizeof address.v6 };
    return getpeername(fd, &address.any, &address.len) == 0 && jb_sockaddr_read(&address, out);
}

int jb_socket_get(int fd, int level, int option)
{
    int value = 0;
    socklen_t len = sizeof value;
    return getsockopt(fd, level, option, &value, &len) == 0 ? value : -1;
}

void jb_socket_set(int fd, int level, int option, int value)
{
    setsockopt(fd, level, option, &value, sizeof value);
}

int jb_socket_state(int fd)
{
    uint8_t state = 0; /* the first member of tcp_info */
    socklen_t len = sizeof state;
    return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &state, &len) == 0 ? state : -1;
}

/* The two ends have already chosen when to send. Probes find a peer that has gone for good. */
void jb_socket_tune(int fd)
{
    enum { IDLE_S = 60 };
    jb_socket_set(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    jb_socket_set(fd, IPPROTO_TCP, TCP_KEEPIDLE, IDLE_S);
    jb_socket_set(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

/* Every kernel has Reno, and lets anybody choose it. */
void jb_socket_unpace(int fd)
{
    static const char name[] = "reno";
    setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, name, sizeof name - 1);
}

bool jb_socket_listen(int fd, jb_peer at)
{
    jb_sockaddr address = jb_sockaddr_of(at, jb_family_of(at.address));
    jb_socket_tune(fd);
    return bind(fd, &address.any, address.len) == 0 && listen(fd, SOMAXCONN) == 0;
}

void jb_socket_abort(int fd)
{
    struct linger none = { .l_onoff = 1 };
    if (fd >= 0)
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &none, sizeof none);
}

static bool has_queued(int fd, unsigned long request)
{
    int bytes = 0;
    return ioctl(fd, request, &bytes) == 0 && bytes > 0;
}

bool jb_socket_unread(int fd)
{
    return has_queued(fd, SIOCINQ);
}

bool jb_socket_unsent(int fd)
{
    return has_queued(fd, SIOCOUTQNSD);
}
