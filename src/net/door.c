#include "net/door.h"

#include <stdlib.h>

#include "base/number.h"
#include "host/fd.h"

enum { ARRIVALS_A_STEP = 16 };

static void admit_up_to(jb_door *door, int most)
{
    for (int i = 0; i < most; i++) {
        jb_sockaddr from = { .len = sizeof from.v6 };
        JB_AUTO(jb_fd_drop)
        int fd = accept4(door->listener.fd, &from.any, &from.len, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0)
            return;
        jb_peer source;
        if (jb_sockaddr_read(&from, &source) && door->doors->admit(door->doors->owner, source, fd))
            jb_fd_take(&fd);
        else
            jb_socket_abort(fd);
    }
}

static void admit(void *door)
{
    admit_up_to(door, ARRIVALS_A_STEP);
}

void jb_doors_admit_all(jb_doors *doors)
{
    for (size_t i = 0; i < JB_COUNT(doors->each); i++)
        if (doors->each[i].doors)
            admit_up_to(&doors->each[i], SOMAXCONN);
}

static bool open_door(jb_doors *doors, jb_door *door, bool v4)
{
    jb_peer at = { jb_address_localhost(v4), 0 };
    JB_AUTO(jb_fd_drop) int fd = jb_jail_socket(doors->jail, jb_family_of(at.address));
    if (fd < 0)
        return false;
    jb_socket_unpace(fd);
    if (!jb_socket_listen(fd, at) || !jb_socket_name(fd, &at) ||
        (!door->asked && !(door->asked = calloc(UINT16_MAX + 1, sizeof *door->asked))))
        return false;
    door->at = at;
    door->listener = (jb_watched){ .fd = -1, .wake = admit, .owner = door };
    if (jb_watched_take(doors->poller, &door->listener, jb_fd_take(&fd), EPOLLIN))
        door->doors = doors;
    return door->doors != NULL;
}

int jb_doors_lead_in(jb_doors *doors, const jb_caller *caller, jb_peer *source)
{
    bool v4 = jb_address_is_v4(caller->asked.address);
    jb_door *door = &doors->each[v4];
    if (!door->doors && !open_door(doors, door, v4))
        return errno;
    jb_socket_unpace(caller->socket);
    int result = jb_caller_connect(caller, door->at);
    if (result)
        return result;
    if (!jb_socket_name(caller->socket, source))
        return EINVAL;
    door->asked[source->port] = caller->asked;
    return 0;
}

/* What a socket of the unit was asked to connect to, if it is connected to a door. */
static bool find_asked(const jb_doors *doors, int socket, jb_peer *out)
{
    jb_peer peer;
    jb_peer source;
    if (!jb_socket_peer(socket, &peer))
        return false;
    const jb_door *door = &doors->each[jb_address_is_v4(peer.address)];
    if (!door->doors || !jb_peer_equal(peer, door->at) || !jb_socket_name(socket, &source))
        return false;
    *out = door->asked[source.port];
    return true;
}

static bool write_peer(const jb_doors *doors, const jb_trap *trap)
{
    JB_AUTO(jb_fd_drop) int socket = jb_trap_take_descriptor(trap, 's');
    jb_peer asked;
    int room = 0;
    if (socket < 0 || !find_asked(doors, socket, &asked) ||
        !jb_trap_read(trap, 'v', &room, sizeof room) || room < 0)
        return false;
    jb_sockaddr address = jb_sockaddr_of(asked, jb_socket_get(socket, SOL_SOCKET, SO_DOMAIN));
    return jb_trap_write(trap, 'o', &address.v6, jb_min((size_t)room, address.len)) &&
           ((socklen_t)room == address.len ||
            jb_trap_write(trap, 'v', &address.len, sizeof address.len));
}

/* The last close of a socket is the one that lingers, and the unit can arrange for that to be ours.
 * So a close may reset, but never wait: the kernel sends the rest by itself. Returns an errno. */
static int set_linger(const jb_trap *trap)
{
    struct linger wanted;
    JB_AUTO(jb_fd_drop) int socket = jb_trap_take_descriptor(trap, 's');
    if (socket < 0)
        return EBADF;
    if ((int)jb_trap_argument(trap, 'n', 0) < (int)sizeof wanted)
        return EINVAL;
    if (!jb_trap_read(trap, 'v', &wanted, sizeof wanted))
        return EFAULT;
    struct linger set = { .l_onoff = wanted.l_onoff && wanted.l_linger == 0 };
    return setsockopt(socket, SOL_SOCKET, SO_LINGER, &set, sizeof set) == 0 ? 0 : errno;
}

void jb_doors_serve(const jb_doors *doors, const jb_trap *trap)
{
    if (trap->call->kind == JB_CALL_SETSOCKOPT)
        jb_trap_answer(trap, set_linger(trap));
    else if (write_peer(doors, trap))
        jb_trap_answer(trap, 0);
    else
        jb_trap_pass(trap);
}

void jb_doors_drop(jb_doors *doors)
{
    for (size_t i = 0; i < JB_COUNT(doors->each); i++) {
        jb_door *door = &doors->each[i];
        if (door->doors)
            jb_watched_drop(doors->poller, &door->listener);
        free(door->asked);
        *door = (jb_door){ 0 };
    }
}
