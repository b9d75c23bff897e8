/* The jail's network: a loopback, and no route to anywhere. */
#include <fcntl.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include "core/service.h"
#include "init/sys.h"
#include "jail/setup.h"

/* Resolvers ask at 127.0.0.1 when there is no resolv.conf, so a run without grants needs none. */
bool jb_setup_loopback(jb_setup *setup)
{
    struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING };
    struct sockaddr_in names = { AF_INET, htons(53), { htonl(INADDR_LOOPBACK) }, { 0 } };
    int fd = jb_setup_hold(setup, JB_HANDLE_NAMES,
                           jb_sys(SYS_socket, AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    int result = fd < 0 ? fd : jb_sys(SYS_ioctl, fd, SIOCSIFFLAGS, &loopback);
    return jb_setup_did(setup, result < 0 ? result : jb_sys(SYS_bind, fd, &names, sizeof names),
                        "bring up the loopback interface", NULL);
}

/* With AI_ADDRCONFIG, glibc looks up no IPv4 address on a host that has only 127.0.0.1. */
static bool add_address(jb_setup *setup)
{
    struct sockaddr_in second = { AF_INET, 0, { htonl(INADDR_LOOPBACK + 1) }, { 0 } };
    struct ifreq alias = { .ifr_name = "lo:1" };
    __builtin_memcpy(&alias.ifr_addr, &second, sizeof second);
    return jb_setup_did(setup,
                        jb_sys(SYS_ioctl, setup->handles[JB_HANDLE_NAMES], SIOCSIFADDR, &alias),
                        "give the loopback interface a second address", NULL);
}

/* The setting is that of the jail's own namespace. */
bool jb_setup_low_ports(jb_setup *setup)
{
    static const char path[] = "/proc/sys/net/ipv4/ip_unprivileged_port_start";
    return !setup->plan.low_ports ||
           jb_setup_did(setup, jb_setup_write(setup, AT_FDCWD, path, 0, 0, jb_str("0")), "write",
                        path);
}

static bool listen_for(jb_setup *setup, jb_handle service, uint16_t port)
{
    static const int on = 1;
    struct sockaddr_in at = { AF_INET, htons(port), { htonl(JB_SERVICE_ADDRESS) }, { 0 } };
    int fd = jb_setup_hold(
        setup, service, jb_sys(SYS_socket, AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    int result = fd < 0 ? fd : jb_sys(SYS_setsockopt, fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    result = result < 0 ? result : jb_sys(SYS_bind, fd, &at, sizeof at);
    return jb_setup_did(setup, result < 0 ? result : jb_sys(SYS_listen, fd, SOMAXCONN),
                        "listen for a service at", JB_SERVICE_HOST);
}

bool jb_setup_network(jb_setup *setup)
{
    return (!setup->plan.egress || add_address(setup)) &&
           (!setup->plan.kv || listen_for(setup, JB_HANDLE_KV, JB_KV_PORT)) &&
           (!setup->plan.inference || listen_for(setup, JB_HANDLE_INFERENCE, JB_INFERENCE_PORT));
}
