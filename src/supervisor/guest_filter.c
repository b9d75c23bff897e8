/* Runs the system's programs that building a guest needs. */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "host/child.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/memory_file.h"
#include "store/cache.h"
#include "supervisor/guest_formats.h"
#include "supervisor/guest_parts.h"
#include "supervisor/sidecar.h"

enum { MAX_CPU_S = 60 };

const char *jb_guest_system_program(jb_arena *arena, const char *name)
{
    return jb_sidecar_find(arena, (const char *[]){ name, NULL });
}

static void limit(int resource, rlim_t most)
{
    setrlimit((unsigned)resource, &(struct rlimit){ most, most }); /* fails if it is lower */
}

static int execute(void *context)
{
    char *const *argv = context;
    limit(RLIMIT_FSIZE, JB_GUEST_MAX_FILE_BYTES);
    limit(RLIMIT_CPU, MAX_CPU_S);
    limit(RLIMIT_CORE, 0);
    execve(argv[0], argv, (char *[]){ NULL });
    return 127;
}

jb_status jb_guest_keep(jb_arena *arena, const char *cache, jb_id key, jb_bytes content,
                        jb_error *err)
{
    JB_AUTO(jb_fd_drop) int fd = jb_memory_file("guest", content);
    if (fd < 0)
        return jb_fail_errno(err, "cannot hold a guest's file in memory");
    return jb_cache_add(arena, jb_cache_entry(arena, cache, key), fd, 0, err);
}

/* What `program option` prints, given `input` and no environment. */
static jb_status filter(jb_arena *arena, const char *program, const char *option, jb_bytes input,
                        jb_bytes *out, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int source = jb_memory_file("guest", input);
    JB_AUTO(jb_fd_drop) int product = jb_memory_file("guest", jb_str(""));
    if (source < 0 || product < 0)
        return jb_fail_errno(err, "cannot hold a guest's file in memory");
    const char *argv[] = { program, option, NULL };
    JB_AUTO(jb_fd_drop) int child = -1;
    JB_TRY(jb_child_start((int[]){ source, product, -1, -1 }, execute, argv, &child, err));
    /* Where SIGCHLD is ignored there is no status, and callers check what was printed. */
    siginfo_t ending = jb_child_wait(child, 0);
    if (ending.si_status)
        return jb_fail(err, JB_E_MALFORMED, "`%.300s %s` failed with %s %d", program, option,
                       ending.si_code == CLD_EXITED ? "status" : "signal", ending.si_status);
    lseek(product, 0, SEEK_SET);
    return jb_fd_read(arena, product, JB_GUEST_MAX_FILE_BYTES, out, err);
}

jb_status jb_guest_read(jb_arena *arena, const char *path, jb_bytes *out, jb_error *err)
{
    struct stat info;
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode))
        return jb_fail(err, JB_E_MALFORMED, "is not a file");
    return jb_file_read(arena, AT_FDCWD, path, JB_GUEST_MAX_FILE_BYTES, out, err);
}

jb_status jb_guest_decompress(jb_arena *arena, jb_bytes *file, jb_error *err)
{
    const char *name = jb_decompressor_of(*file);
    if (!name)
        return JB_OK;
    const char *program = jb_guest_system_program(arena, name);
    if (!program)
        return jb_fail(err, JB_E_UNSUPPORTED, "is compressed with %s: install that", name);
    return filter(arena, program, "-dc", *file, file, err);
}

jb_status jb_guest_monitor_version(jb_arena *arena, const char *cache, const char *program,
                                   const char *word, const char **out, jb_error *err)
{
    struct stat info;
    if (stat(program, &info) < 0)
        return jb_fail_errno(err, "cannot find %.300s", program);
    jb_id key = jb_id_of(jb_str(jb_arena_format(arena, "joulebox.monitor/1\n%s\n%s", program,
                                                jb_tool_identity(arena, &info))));
    char said[128] = "";
    bool known = jb_cache_find(jb_cache_entry(arena, cache, key), said, sizeof said);
    if (!known) {
        jb_bytes printed;
        JB_TRY(filter(arena, program, "--version", jb_str(""), &printed, err));
        memcpy(said, printed.data, jb_min(printed.len, sizeof said));
    }
    said[sizeof said - 1] = '\0';
    const char *version = strstr(said, word);
    size_t len = version ? strspn(version + strlen(word), "0123456789.") : 0;
    if (!len)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "`%.300s --version` does not print \"%s\" and a number: name a monitor in "
                       "the host file's vm.monitor",
                       program, word);
    *out = jb_arena_text(arena, jb_bytes_of(version + strlen(word), len));
    return known ? JB_OK : jb_guest_keep(arena, cache, key, jb_bytes_of(said, sizeof said), err);
}

jb_status jb_guest_show_monitor(jb_arena *arena, const char *program, const char *name,
                                jb_guest *guest, jb_loader *loader, jb_error *err)
{
    if (jb_loader_find(arena, program, loader, err) != JB_OK)
        return jb_error_append(err, "name %s itself in the host file's vm.monitor", name);
    jb_links_add(arena, &guest->tools, (jb_link){ JB_VM_MONITOR, program });
    if (loader->program) {
        jb_links_add(arena, &guest->tools, (jb_link){ JB_VM_LOADER, loader->program });
        jb_links_add(arena, &guest->tools, (jb_link){ JB_VM_LIBRARIES, loader->libraries });
    }
    return JB_OK;
}
