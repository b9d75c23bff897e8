#include "host/process.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/number.h"
#include "base/text.h"
#include "host/clock.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/listing.h"

enum { DEPTH_MAX = 16, ANCESTORS_MAX = 4096 };

/* Numbered as in proc(5). Zero on failure. */
static uint64_t sum_of_fields(pid_t pid, int first, int last)
{
    char path[48];
    char stat[1024];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    const char *name_end =
        jb_file_peek(AT_FDCWD, path, stat, sizeof stat) ? strrchr(stat, ')') : NULL;
    jb_bytes rest = jb_str(name_end ? name_end : "");
    uint64_t sum = 0;
    uint64_t value = 0;
    jb_bytes field;
    for (int number = 2; number <= last && jb_text_split(&rest, ' ', &field); number++)
        if (number >= first && jb_decimal(field, &value))
            sum += value;
    return sum;
}

/* Zero when it has none, or has gone. */
static pid_t parent_of(pid_t pid)
{
    return (pid_t)sum_of_fields(pid, 4, 4);
}

bool jb_process_within(pid_t pid, pid_t ancestor)
{
    for (int step = 0; pid && pid != ancestor && step < ANCESTORS_MAX; step++)
        pid = parent_of(pid);
    return pid == ancestor;
}

static int open_folder(pid_t pid, const char *name)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static bool walk(pid_t pid, int depth, jb_process_visitor *visit, void *context)
{
    JB_AUTO(jb_fd_drop) int threads = open_folder(pid, "task");
    if (threads < 0)
        return false;
    visit(context, pid);
    bool listed = false;
    jb_listing listing = { .fd = threads };
    for (const struct dirent64 *thread;
         depth < DEPTH_MAX && (thread = jb_listing_next(&listing));) {
        char path[32];
        char children[4096];
        snprintf(path, sizeof path, "%.16s/children", thread->d_name);
        listed |= jb_file_peek(threads, path, children, sizeof children);
        uint64_t child = 0;
        /* Each number has a space after it, unless it was cut. */
        for (char *at = children, *end; (end = strchr(at, ' ')); at = end + 1)
            if (jb_decimal(jb_bytes_of(at, (size_t)(end - at)), &child))
                walk((pid_t)child, depth + 1, visit, context);
    }
    return listed;
}

bool jb_process_tree(pid_t pid, jb_process_visitor *visit, void *context)
{
    return walk(pid, 0, visit, context);
}

static void add_cpu_time(void *total_us, pid_t pid)
{
    enum { REAPED_USER = 16, REAPED_SYSTEM };
    clockid_t clock = 0;
    if (clock_getcpuclockid(pid, &clock) == 0)
        *(uint64_t *)total_us +=
            jb_clock_us(clock) + sum_of_fields(pid, REAPED_USER, REAPED_SYSTEM) * 1000000 /
                                     (uint64_t)sysconf(_SC_CLK_TCK);
}

bool jb_process_tree_cpu_us(pid_t pid, uint64_t *out)
{
    uint64_t total_us = 0;
    if (!jb_process_tree(pid, add_cpu_time, &total_us))
        return false;
    *out = total_us;
    return true;
}

bool jb_process_holds(pid_t pid, bool (*wanted)(const char *target, const void *context),
                      const void *context)
{
    JB_AUTO(jb_fd_drop) int folder = open_folder(pid, "fd");
    jb_listing listing = { .fd = folder };
    for (const struct dirent64 *entry; folder >= 0 && (entry = jb_listing_next(&listing));) {
        char target[64] = "";
        if (readlinkat(folder, entry->d_name, target, sizeof target - 1) > 0 &&
            wanted(target, context))
            return true;
    }
    return false;
}
