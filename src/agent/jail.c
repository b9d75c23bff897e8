#include "agent/jail.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/mman.h>

#include "agent/files.h"
#include "agent/layout.h"
#include "base/number.h"
#include "host/file.h"

#define FETCHED_MAX_BYTES (16 * JB_MIB)

jb_status jb_agent_jail_plan(jb_arena *arena, const jb_agent_order *order, jb_jail_spec *spec,
                             jb_error *err)
{
    const jb_grants *grants = &order->grants;
    *spec = (jb_jail_spec){
        .program = order->program,
        .argv = order->argv,
        .environment = order->environment,
        .memory_bytes = grants->compute.memory_bytes,
        .max_processes = grants->process.max_processes,
        .exec = jb_exec_any(grants) && !jb_exec_has_lists(grants),
        .vetted_code = jb_exec_has_lists(grants),
        .hold_execs = jb_exec_has_lists(grants),
        .explained = order->head.explained,
        .egress = order->head.egress,
        .inbound = grants->network.inbound_ports,
    };
    JB_TRY(jb_mounts_read(arena, &spec->mounts, err));
    JB_TRY(jb_disguise_draw(arena, &spec->disguise, err));
    return jb_agent_layout(arena, order, &spec->layout, err);
}

static jb_status build_empty(jb_arena *arena, jb_jail_spec *spec, jb_jail **out, jb_error *err)
{
    static const int streams[3] = { JB_STREAM_NULL, JB_STREAM_NULL, JB_STREAM_NULL };
    spec->argv = spec->environment = (jb_strings){ 0 };
    *out = jb_jail_begin(arena, JB_S2);
    return jb_jail_build(arena, *out, spec, streams, false, err);
}

/* An emulator translates each of the kernel's paths when it is first taken, which is most of a
 * short run. So they are taken once, in a jail that is thrown away, by a copy of init: as a unit
 * that exits at once. It only saves time, so it may fail. */
static void rehearse(jb_arena *arena, jb_jail_spec spec)
{
    spec.program = "/tmp/rehearsal";
    spec.exec = true;
    spec.vetted_code = spec.hold_execs = spec.explained = false;
    JB_AUTO(jb_jail_drop) jb_jail *jail = NULL;
    jb_error ignored;
    if (build_empty(arena, &spec, &jail, &ignored) != JB_OK)
        return;
    struct stat info;
    JB_AUTO(jb_fd_drop)
    int file = openat(jail->setup.handles[JB_HANDLE_STAGE], JB_STAGE_ROOT "/tmp/rehearsal",
                      O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
    if (file < 0 || !jb_fd_write(file, jb_bytes_of(jb_init_image, jb_init_image_bytes)) ||
        fstat(file, &info) < 0)
        return;
    jb_fd_drop(&file);
    jb_jail_expect_image(jail, &info);
    jb_jail_usage usage;
    if (jb_jail_start(jail, false, &ignored) != JB_OK)
        return;
    while (!jail->ended)
        jb_jail_hear(jail);
    if (jb_jail_measure(jail, &usage, &ignored) == JB_OK)
        jb_agent_files_settle(JB_AGENT_FILES);
}

/* The monitor has the kernel keep the pages only if the file is unchanged when it is next opened.
 */
static void fetch(int root, const char *path)
{
    struct stat info;
    JB_AUTO(jb_fd_drop)
    int file = jb_open_how(root, path, O_RDONLY | O_NONBLOCK, 0, RESOLVE_IN_ROOT);
    if (file < 0 || fstat(file, &info) < 0 || !S_ISREG(info.st_mode))
        return;
    size_t size = jb_min((uint64_t)info.st_size, FETCHED_MAX_BYTES);
    void *pages = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0);
    if (pages != MAP_FAILED)
        munmap(pages, size);
}

jb_status jb_agent_jail_ahead(jb_arena *arena, const jb_agent_order *order, jb_jail **out,
                              jb_error *err)
{
    jb_jail_spec *spec = jb_arena_raw(arena, sizeof *spec);
    JB_TRY(jb_arena_check(arena, err));
    JB_TRY(jb_agent_jail_plan(arena, order, spec, err));
    rehearse(arena, *spec);
    spec->program = "";
    JB_TRY(build_empty(arena, spec, out, err));
    for (size_t i = 0; i < order->argv.count; i++)
        fetch((*out)->setup.handles[JB_HANDLE_ROOT], order->argv.items[i]);
    return JB_OK;
}

jb_jail_spec jb_agent_jail_claim(jb_jail *jail, const jb_agent_order *order)
{
    jb_jail_spec spec = *jail->spec;
    spec.program = order->program;
    spec.argv = order->argv;
    spec.environment = order->environment;
    jail->warm = true;
    return spec;
}
