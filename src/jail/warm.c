#include "jail/warm.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/buffer.h"
#include "host/file.h"
#include "host/parcel.h"
#include "jail/refusal.h"

static int *descriptor(jb_jail *jail, size_t at)
{
    int *const own[] = { &jail->control, &jail->init, &jail->listener, &jail->claim.lock };
    if (at < JB_HANDLES)
        return &jail->setup.handles[at];
    at -= JB_HANDLES;
    if (at < JB_COUNT(own))
        return own[at];
    at -= JB_COUNT(own);
    jb_cgroup *group = &jail->cgroups.groups[at / 2];
    return at / 2 >= jail->cgroups.count ? NULL : at % 2 ? &group->own : &group->parent;
}

static int index_of(const jb_cgroups *cgroups, const jb_cgroup *group)
{
    return group ? (int)(group - cgroups->groups) : -1;
}

void jb_jail_pack(jb_jail *jail, jb_packed_jail *out, int fds[JB_JAIL_FDS])
{
    const jb_cgroups *cgroups = &jail->cgroups;
    *out = (jb_packed_jail){
        .applied = jail->applied,
        .start = jail->start,
        .decoys = jail->decoys,
        .booted_s = jail->spec->layout.booted_s,
        .cpus = jail->claim.cpus,
        .unified = index_of(cgroups, cgroups->unified),
        .memory = index_of(cgroups, cgroups->memory),
        .tasks = index_of(cgroups, cgroups->tasks),
        .memory_bytes = cgroups->memory_bytes,
        .warming_cpu_us = jail->warming_cpu_us,
        .running = jail->running,
    };
    for (size_t i = 0; i < JB_JAIL_FDS; i++)
        fds[i] = descriptor(jail, i) ? *descriptor(jail, i) : -1;
}

jb_jail *jb_jail_unpack(jb_arena *arena, const jb_packed_jail *packed, int fds[JB_JAIL_FDS])
{
    jb_jail *jail = jb_arena_raw(arena, sizeof *jail);
    if (!jail)
        return NULL;
    const jb_cgroup *groups = jail->cgroups.groups;
    *jail = (jb_jail){
        .applied = packed->applied,
        .setup = { .boundary = JB_BOUNDARY_JAIL, .control = -1 },
        .start = packed->start,
        .cgroups = { .count = packed->start.group_count,
                     .unified = packed->unified < 0 ? NULL : groups + packed->unified,
                     .memory = packed->memory < 0 ? NULL : groups + packed->memory,
                     .tasks = packed->tasks < 0 ? NULL : groups + packed->tasks,
                     .memory_bytes = packed->memory_bytes },
        .decoys = packed->decoys,
        .claim.cpus = packed->cpus,
        .warm = true,
        .running = packed->running,
        .warming_cpu_us = packed->warming_cpu_us,
    };
    memcpy(jail->cgroups.name, packed->start.group_name, sizeof jail->cgroups.name);
    for (size_t i = 0; i < JB_JAIL_FDS; i++)
        if (descriptor(jail, i))
            *descriptor(jail, i) = jb_fd_take(&fds[i]);
    return jail;
}

bool jb_place_is_from_host(const jb_place *place)
{
    const unsigned kinds = 1U << JB_PLACE_HOST | 1U << JB_PLACE_PIN | 1U << JB_PLACE_TOOL |
                           1U << JB_PLACE_IMAGE | 1U << JB_PLACE_DEVICE;
    return kinds & 1U << place->kind;
}

/* A mount keeps the file that it was made of, whatever has taken its name since, so that number
 * cannot be in use again. And a mount over a name of the host's goes when that name is removed. */
static bool is_fresh(int root, const jb_layout *layout, const jb_place *place)
{
    enum { AS_IT_IS = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_EMPTY_PATH };
    const jb_place *outer = &layout->places[place->outer];
    if (!place->mounted || !(jb_place_is_from_host(place) || jb_place_is_from_host(outer) ||
                             place->kind == JB_PLACE_ALIAS))
        return true;
    struct statx shown;
    struct statx hosts;
    if (statx(root, place->path + 1, AS_IT_IS, STATX_INO, &shown) < 0 ||
        !(shown.stx_attributes & STATX_ATTR_MOUNT_ROOT))
        return false;
    return !jb_place_is_from_host(place) ||
           (statx(AT_FDCWD, place->text ? place->text : place->path, AS_IT_IS, STATX_INO, &hosts) ==
                0 &&
            shown.stx_ino == hosts.stx_ino && shown.stx_dev_major == hosts.stx_dev_major &&
            shown.stx_dev_minor == hosts.stx_dev_minor);
}

const jb_place *jb_jail_find_stale(const int fds[JB_JAIL_FDS], const jb_layout *layout)
{
    for (size_t i = 0; i < layout->count; i++)
        if (!is_fresh(fds[JB_HANDLE_ROOT], layout, &layout->places[i]))
            return &layout->places[i];
    return NULL;
}

static uint32_t add_offsets(jb_buffer *file, const char *const *words, uint64_t *offset)
{
    static const uint64_t end = 0;
    uint32_t count = 0;
    for (; words[count]; *offset += strlen(words[count++]) + 1)
        jb_buffer_add(file, jb_bytes_of(offset, sizeof *offset));
    jb_buffer_add(file, jb_bytes_of(&end, sizeof end));
    return count;
}

static int write_words(jb_arena *arena, const jb_jail *jail, jb_init_command *command)
{
    const char *const *lists[] = { jail->setup.plan.argv, jail->setup.plan.envp };
    jb_buffer text = jb_buffer_in(arena);
    uint64_t offset = 0;
    for (size_t i = 0; i < JB_COUNT(lists); i++, offset += sizeof offset)
        for (const char *const *word = lists[i]; *word; word++, offset += sizeof offset)
            jb_buffer_add(&text, jb_bytes_of(*word, strlen(*word) + 1));
    jb_buffer file = jb_buffer_in(arena);
    command->argument_count = add_offsets(&file, lists[0], &offset);
    command->variable_count = add_offsets(&file, lists[1], &offset);
    jb_buffer_add(&file, jb_buffer_bytes(&text));
    command->bytes = file.len;
    JB_AUTO(jb_fd_drop) int fd = arena->failed ? -1 : memfd_create("command", MFD_CLOEXEC);
    return fd >= 0 && jb_fd_write(fd, jb_buffer_bytes(&file)) ? jb_fd_take(&fd) : -1;
}

/* An engine's jail has had its terminal from the start, as its controlling one. */
static int open_terminal(jb_jail *jail)
{
    int *master = &jail->setup.handles[JB_HANDLE_TERMINAL];
    int locked = 0;
    if (*master < 0)
        *master = jb_open_exact(jail->setup.handles[JB_HANDLE_ROOT], "dev/pts/ptmx",
                                O_RDWR | O_NOCTTY | O_NONBLOCK);
    return *master < 0 || ioctl(*master, TIOCSPTLCK, &locked) < 0
               ? -1
               : ioctl(*master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
}

static bool tell_init(jb_arena *arena, const jb_jail *jail, int fds[JB_COMMAND_FDS])
{
    jb_init_command command = { .umask = umask(0) };
    umask(command.umask);
    JB_AUTO(jb_fd_drop) int words = write_words(arena, jail, &command);
    fds[JB_COMMAND_WORDS] = words;
    return words >= 0 && getrlimit(RLIMIT_NOFILE, &command.files) == 0 &&
           jb_parcel_send(jail->control, &command, sizeof command, fds, JB_COMMAND_FDS);
}

jb_status jb_jail_give_command(jb_arena *arena, jb_jail *jail, jb_error *err)
{
    const jb_setup_plan *plan = &jail->setup.plan;
    JB_AUTO(jb_fd_drop) int terminal = plan->terminal ? open_terminal(jail) : -1;
    if (plan->terminal && terminal < 0)
        return jb_refuse_setup("open a terminal", NULL, errno, err);
    int fds[JB_COMMAND_FDS] = { [JB_COMMAND_TERMINAL] = terminal };
    for (size_t i = 0; i < JB_COUNT(plan->streams); i++)
        fds[i] = plan->streams[i] == JB_STREAM_TERMINAL ? terminal : plan->streams[i];
    int porch = jail->setup.handles[JB_HANDLE_PORCH];
    bool told = jail->running ? jb_parcel_send(porch, NULL, 0, fds, JB_COMMAND_WORDS)
                              : tell_init(arena, jail, fds);
    JB_TRY(jb_arena_check(arena, err));
    if (!told)
        return jb_refuse_setup("give the jail its command", NULL, errno, err);
    jail->start.terminal = plan->terminal;
    jb_jail_expect_image(jail, &jail->spec->image);
    if (!jail->applied.needs.explained)
        return JB_OK;
    jb_filter_needs needs = jail->applied.needs;
    needs.explained = false;
    jail->unexplained = jb_arena_raw(arena, sizeof *jail->unexplained);
    JB_TRY(jb_arena_check(arena, err));
    return jb_filter_build(&needs, jail->unexplained, err);
}

jb_status jb_jail_wake(jb_jail *jail, bool foreground, jb_error *err)
{
    if (foreground)
        jb_jail_give_terminal(jail);
    JB_AUTO(jb_fd_drop) int porch = jb_fd_take(&jail->setup.handles[JB_HANDLE_PORCH]);
    if (!jb_jail_hold(jail, false) || send(porch, "", 1, MSG_NOSIGNAL) < 0)
        return jb_refuse_setup("wake the guest", NULL, errno, err);
    return JB_OK;
}
