#include "supervisor/display.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <sodium.h>
#include <sys/random.h>

#include "base/number.h"
#include "base/text.h"
#include "broker/display.h"
#include "host/clock.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/socket.h"

enum { X, VNC, SERVERS };

/* VNC's authentication uses no more. */
enum { PASSWORD_LEN = 8 };

struct jb_display {
    jb_arena *arena;
    const jb_display_plan *plan;
    jb_strings *notes;
    jb_sidecar *servers[SERVERS];
    size_t count;
    bool mourned; /* only the first end is noted, since the X server's brings the other's */
    int socket;
};

jb_status jb_display_build(jb_arena *arena, const jb_display_plan *plan, const jb_jail *unit,
                           jb_strings *notes, jb_display **out, jb_error *err)
{
    if (!plan)
        return JB_OK;
    jb_display *display = jb_arena_array(arena, 1, sizeof *display);
    JB_TRY(jb_arena_check(arena, err));
    *display = (jb_display){ arena, plan, notes, .count = plan->vnc ? 2 : 1, .socket = -1 };
    *out = display;
    JB_TRY(jb_sidecar_build(arena, plan->x, unit, &display->servers[X], err));
    return plan->vnc ? jb_sidecar_build(arena, plan->vnc, unit, &display->servers[VNC], err)
                     : JB_OK;
}

/* It prints its display's number, on a line of its own. */
static bool x_is_ready(jb_sidecar *server)
{
    return jb_starts_with(server->words, "0\n") || strstr(server->words, "\n0\n");
}

static bool vnc_is_ready(jb_sidecar *server)
{
    jb_peer at = { jb_address_localhost(true), server->plan->net.inbound.items[0] };
    jb_sockaddr address = jb_sockaddr_of(at, AF_INET);
    JB_AUTO(jb_fd_drop) int fd = jb_jail_socket(server->jail, AF_INET);
    jb_peer own;
    /* A socket that is given the port as its own connects to itself. */
    return fd >= 0 && (connect(fd, &address.any, address.len) == 0 || errno == EINPROGRESS) &&
           jb_socket_state(fd) == TCP_ESTABLISHED && jb_socket_name(fd, &own) &&
           own.port != at.port;
}

static jb_status start_vnc(jb_display *display, int cancels, jb_error *err)
{
    static const char letters[] = "abcdefghijkmnopqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ23456789";
    const jb_vnc_request *export = &display->plan->export;
    char line[PASSWORD_LEN + 1] = { [PASSWORD_LEN] = '\n' };
    uint64_t drawn[PASSWORD_LEN];
    if (getrandom(drawn, sizeof drawn, 0) != sizeof drawn)
        return jb_fail_errno(err, "cannot draw a password");
    for (size_t i = 0; i < PASSWORD_LEN; i++)
        line[i] = letters[drawn[i] % (sizeof letters - 1)];
    sodium_memzero(drawn, sizeof drawn);
    display->servers[VNC]->broker.display = display->socket;
    jb_status status = jb_sidecar_start(display->servers[VNC], jb_bytes_of(line, sizeof line),
                                        vnc_is_ready, cancels, err);
    if (status == JB_OK)
        export->tell("VNC on 127.0.0.1:%u, password %.*s", export->port, PASSWORD_LEN, line);
    sodium_memzero(line, sizeof line);
    return status;
}

/* The broker's own remedy names --listen. */
static jb_status publish(jb_sidecar *server, jb_error *err)
{
    if (jb_net_publish(server->net, err) == JB_OK)
        return JB_OK;
    char *remedy = strstr(err->text, "): ");
    if (remedy)
        remedy[1] = '\0';
    return jb_error_append(err, "give --vnc a free port, from 1024 up");
}

jb_status jb_display_start(jb_display *display, int cancels, jb_error *err)
{
    if (!display)
        return JB_OK;
    if (display->plan->vnc)
        JB_TRY(publish(display->servers[VNC], err));
    jb_sidecar *x = display->servers[X];
    JB_TRY(jb_sidecar_start(x, jb_str(""), x_is_ready, cancels, err));
    /* Held from before the server has had a client, so no client can swap it for a link. */
    display->socket =
        jb_open_exact(x->jail->setup.handles[JB_HANDLE_ROOT], &JB_DISPLAY_SOCKET[1], O_PATH);
    if (display->socket < 0)
        return jb_fail_errno(err, "cannot find the X server's socket");
    return display->plan->vnc ? start_vnc(display, cancels, err) : JB_OK;
}

int jb_display_socket(const jb_display *display)
{
    return display ? display->socket : -1;
}

void jb_display_waits(const jb_display *display, struct pollfd waits[JB_DISPLAY_WAITS])
{
    for (size_t i = 0; i < JB_DISPLAY_WAITS; i++)
        waits[i] = (struct pollfd){ .fd = -1 };
    for (size_t i = 0; display && i < display->count; i++)
        jb_sidecar_waits(display->servers[i], waits + i * JB_SIDECAR_WAITS);
}

uint64_t jb_display_due_us(const jb_display *display)
{
    uint64_t due_us = UINT64_MAX;
    for (size_t i = 0; display && i < display->count; i++)
        due_us = jb_min(due_us, jb_net_due_us(display->servers[i]->net));
    return due_us;
}

static void note_end(jb_display *display, const jb_sidecar *server)
{
    if (!server->jail->ended || display->mourned)
        return;
    display->mourned = true;
    jb_strings_add(display->arena, display->notes,
                   jb_arena_format(display->arena, "%s ended before the unit: %s",
                                   server->plan->name,
                                   jb_sidecar_end_text(display->arena, server)));
}

const char *jb_display_step(jb_display *display, const struct pollfd waits[JB_DISPLAY_WAITS],
                            jb_absence absence)
{
    for (size_t i = 0; display && i < display->count; i++) {
        jb_sidecar *server = display->servers[i];
        bool due = jb_steady_us() >= jb_net_due_us(server->net);
        for (size_t w = 0; w < JB_SIDECAR_WAITS; w++)
            due = due || waits[i * JB_SIDECAR_WAITS + w].revents;
        if (due)
            jb_sidecar_step(server, absence);
        note_end(display, server);
        if (server->broker.tamper)
            return "a server of its display tried to load or remove kernel code";
    }
    return NULL;
}

/* The memory of a jail that has ended is a past peak, with mapped files in it, so no sum has it. */
jb_status jb_display_measure(jb_display *display, const jb_jail *unit, jb_jail_usage *usage,
                             jb_error *err)
{
    if (!display)
        return JB_OK;
    uint64_t held_bytes = unit->ended ? 0 : usage->memory_bytes;
    for (size_t i = 0; i < display->count; i++) {
        jb_sidecar *server = display->servers[i];
        jb_jail_usage own;
        JB_TRY_IN(jb_jail_measure(server->jail, &own, err), err, "%s", server->plan->name);
        usage->cpu_us += own.cpu_us;
        usage->out_of_memory |= own.out_of_memory;
        held_bytes += server->jail->ended ? 0 : own.memory_bytes;
    }
    usage->out_of_memory |= held_bytes > unit->spec->memory_bytes;
    usage->memory_bytes = jb_max(usage->memory_bytes, held_bytes);
    return JB_OK;
}

bool jb_display_hold(jb_display *display, bool held)
{
    bool all = true;
    for (size_t i = 0; display && i < display->count; i++) {
        jb_jail *jail = display->servers[i]->jail;
        all = (jail->ended || jb_jail_hold(jail, held)) && all;
    }
    return all;
}

void jb_display_add_profile(jb_arena *arena, const jb_display *display, jb_json *profile)
{
    if (!display)
        return;
    jb_json *json = jb_json_put(profile, "display", jb_json_object(arena));
    jb_json_put(json, "width", jb_json_uint(arena, display->plan->width));
    jb_json_put(json, "height", jb_json_uint(arena, display->plan->height));
    jb_json_put(json, "x", jb_sidecar_json(arena, display->servers[X]));
    if (display->plan->vnc)
        jb_json_put(json, "vnc", jb_sidecar_json(arena, display->servers[VNC]));
}

void jb_display_drop(jb_display **handle)
{
    jb_display *display = *handle;
    if (!display)
        return;
    jb_fd_drop(&display->socket);
    jb_sidecar_drop(&display->servers[VNC]);
    jb_sidecar_drop(&display->servers[X]);
    *handle = NULL;
}
