#include "supervisor/parked.h"

#include <endian.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/number.h"
#include "codec/json_shape.h"
#include "host/fd.h"
#include "host/file.h"

#define FORMAT "joulebox.memory/1"
#define FACTS_MAX_BYTES (64 * JB_MIB)

enum { KIND, ARGV, NEEDS, TERMINAL, CPU_TIME, WALL_TIME, ENERGY, MEMBERS };
static const char *const names[MEMBERS] = { "format",          "argv",        "needs",
                                            "terminal",        "cpu_time_ms", "wall_time_ms",
                                            "energy_budget_uj" };

jb_status jb_parked_append(jb_arena *arena, int fd, const jb_parked *parked, jb_error *err)
{
    jb_json *facts = jb_json_object(arena);
    jb_json_put(facts, names[KIND], jb_json_text(arena, FORMAT));
    jb_json_put(facts, names[ARGV], jb_json_texts(arena, &parked->argv));
    jb_json_put(facts, names[NEEDS], jb_json_alias(arena, parked->needs));
    jb_json_put(facts, names[TERMINAL], jb_json_bool(arena, parked->terminal));
    jb_json_put(facts, names[CPU_TIME], jb_json_uint(arena, parked->cpu_time_ms));
    jb_json_put(facts, names[WALL_TIME], jb_json_uint(arena, parked->wall_time_ms));
    jb_json_put(facts, names[ENERGY], jb_json_uint(arena, parked->energy_budget_uj));
    jb_bytes text = { 0 };
    JB_TRY(jb_jcs(arena, facts, &text, err));
    uint64_t len = htole64(text.len);
    if (!jb_fd_write(fd, text) || !jb_fd_write(fd, jb_bytes_of(&len, sizeof len)))
        return jb_fail_errno(err, "cannot be written");
    return JB_OK;
}

static jb_status read_facts(jb_arena *arena, int fd, jb_json **out, jb_error *err)
{
    struct stat info;
    uint64_t len = 0;
    off_t end = fstat(fd, &info) < 0 ? -1 : info.st_size - (off_t)sizeof len;
    if (pread(fd, &len, sizeof len, end) != sizeof len ||
        (len = le64toh(len)) > jb_min((uint64_t)end, FACTS_MAX_BYTES))
        return jb_fail(err, JB_E_MALFORMED, "it is no " FORMAT);
    void *text = jb_arena_raw(arena, len + 1);
    JB_TRY(jb_arena_check(arena, err));
    if (pread(fd, text, len, end - (off_t)len) != (ssize_t)len)
        return jb_fail_errno(err, "cannot be read");
    return jb_json_parse(arena, jb_bytes_of(text, len), out, err);
}

jb_status jb_parked_read(jb_arena *arena, int fd, jb_parked *out, jb_error *err)
{
    jb_json *facts = NULL;
    const jb_json *found[MEMBERS];
    JB_TRY(read_facts(arena, fd, &facts, err));
    JB_TRY(jb_json_expect_format(facts, FORMAT, err));
    JB_TRY(jb_json_members(facts, names, MEMBERS, MEMBERS, found, err));
    JB_TRY(jb_json_expect(found[NEEDS], JB_JSON_OBJECT, err));
    JB_TRY(jb_json_expect(found[TERMINAL], JB_JSON_BOOL, err));
    jb_parked parked = { .needs = found[NEEDS], .terminal = found[TERMINAL]->boolean };
    JB_TRY(jb_json_read_texts(arena, found[ARGV], &parked.argv, err));
    if (!parked.argv.count)
        return jb_json_refuse(found[ARGV], err, "is empty");
    JB_TRY(jb_json_read_uint(found[CPU_TIME], JB_INTEGER_MAX, &parked.cpu_time_ms, err));
    JB_TRY(jb_json_read_uint(found[WALL_TIME], JB_INTEGER_MAX, &parked.wall_time_ms, err));
    JB_TRY(jb_json_read_uint(found[ENERGY], JB_INTEGER_MAX, &parked.energy_budget_uj, err));
    *out = parked;
    return jb_arena_check(arena, err);
}

/* A wall time of zero is no limit, so none comes down to that. */
static void lower(uint64_t *limit, uint64_t left)
{
    *limit = jb_min(*limit, jb_max(left, 1));
}

void jb_parked_limit(const jb_parked *parked, jb_grants *grants)
{
    lower(&grants->compute.cpu_time_ms, parked->cpu_time_ms);
    lower(&grants->compute.wall_time_ms, parked->wall_time_ms);
    lower(&grants->compute.energy_budget_uj, parked->energy_budget_uj);
}

int jb_parking_socket(int folder, bool listens)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    const struct sockaddr *any = (const struct sockaddr *)&address;
    snprintf(address.sun_path, sizeof address.sun_path, "%s/" JB_PARKING_SOCKET,
             jb_fd_link(folder).text);
    JB_AUTO(jb_fd_drop) int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool ready = listens ? bind(fd, any, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0
                         : connect(fd, any, sizeof address) == 0;
    return ready ? jb_fd_take(&fd) : -1;
}
