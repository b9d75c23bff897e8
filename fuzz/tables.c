/* The kernel's tables of mounts and of mappings, in which a unit chooses the paths. Any line of the
 * first is read within its bounds, and a path comes out of each as it went in. In its table of
 * sockets, a listener is found only on a line that has one. Its lists of CPUs give cores that share
 * none, and an address of a socket reads back. */
#include "broker/code.c" // NOLINT(bugprone-suspicious-include): for its reader, without a process
#include "fuzz.h"
#include "host/mounts.c" // NOLINT(bugprone-suspicious-include): likewise
#include "jail/topology.h"
#include "net/listener.c" // NOLINT(bugprone-suspicious-include): likewise

/* As the kernel writes a path, where the characters of `special` are. */
static const char *escaped(jb_arena *arena, const char *path, const char *special)
{
    jb_buffer text = jb_buffer_in(arena);
    for (; *path; path++)
        if (strchr(special, *path))
            jb_buffer_add_text(&text, jb_arena_format(arena, "\\%03o", *path));
        else
            jb_buffer_add_byte(&text, (uint8_t)*path);
    return jb_buffer_text(&text);
}

static void check_sockets(jb_bytes input)
{
    JB_AUTO(jb_fd_drop) int table = file_of(input);
    choice best = { 0 };
    search_table(jb_fd_link(table).text, (jb_peer){ jb_address_of_v4(0x7f000001), 80 }, &best);
    REQUIRE(!best.rank || (best.count && memmem(input.data, input.len, " 0A ", 4)));
    REQUIRE(!best.rank || jb_starts_with(best.link, "socket:["));
}

/* A line for each CPU, which is empty if that may not be used. */
static void check_cores(jb_arena *arena, jb_bytes input)
{
    const char *siblings[16];
    size_t count = 0;
    int usable = 0;
    for (jb_bytes line; count < JB_COUNT(siblings) && jb_text_split(&input, '\n', &line); count++) {
        siblings[count] = line.len ? jb_arena_text(arena, line) : NULL;
        usable += line.len > 0;
    }
    jb_cores cores;
    if (jb_topology_cores(arena, siblings, count, &cores, &(jb_error){ 0 }) != JB_OK)
        return;
    for (size_t i = 0; i < cores.count; i++)
        usable -= CPU_COUNT(&cores.items[i].cpus);
    REQUIRE(usable == 0);
}

static void check_address(jb_bytes input)
{
    jb_sockaddr address = { .len = (socklen_t)jb_min(input.len, sizeof address.v6) };
    jb_peer peer;
    memcpy(&address.v6, input.data, address.len);
    if (!jb_sockaddr_read(&address, &peer))
        return;
    jb_sockaddr again = jb_sockaddr_of(peer, address.any.sa_family);
    REQUIRE(again.v4.sin_port == address.v4.sin_port);
    REQUIRE(address.any.sa_family == AF_INET
                ? again.v4.sin_addr.s_addr == address.v4.sin_addr.s_addr
                : IN6_ARE_ADDR_EQUAL(&again.v6.sin6_addr, &address.v6.sin6_addr));
}

static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    check_cores(arena, input);
    check_address(input);
    check_sockets(input);
    const char *path = jb_arena_format(arena, "/%s", jb_arena_text(arena, input));
    jb_mount mount;
    uint64_t number = 0;
    (void)read_line(arena, input, &mount);
    (void)jb_field_number(path + 1, "Tgid:", &number);
    const char *field = escaped(arena, path, " \t\n\\");
    const char *line = jb_arena_format(arena, "1 1 0:1 %s %s rw - tmpfs none rw", field, field);
    REQUIRE(read_line(arena, jb_str(line), &mount) && strcmp(mount.type, "tmpfs") == 0);
    REQUIRE(strcmp(mount.root, path) == 0 && strcmp(mount.point, path) == 0);

    field = escaped(arena, path, "\n");
    line = jb_arena_format(arena, "1000-2000 r-xp 00000000 fe:01 7     %s\n", field);
    JB_AUTO(map_list_drop) map_list list = { .file = fdopen(file_of(jb_str(line)), "r") };
    mapping mapped;
    REQUIRE(map_list_next(&list, &mapped) && mapped.inode == 7 && strcmp(mapped.path, field) == 0);
    REQUIRE(!map_list_next(&list, &mapped));
}
