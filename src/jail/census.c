#include "jail/census.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/vfs.h>

#include "base/number.h"
#include "base/text.h"
#include "host/fd.h"
#include "host/file.h"

/* The sum of one column of a table in /proc/sysvipc, counted from zero. */
static uint64_t sum_column(int table, size_t wanted)
{
    uint64_t sum = 0;
    uint64_t value = 0;
    size_t column = 0;
    bool in_word = false;
    char block[4096];
    off_t at = 0;
    for (ssize_t got = 0; table >= 0 && (got = pread(table, block, sizeof block, at)) > 0;
         at += got)
        for (ssize_t i = 0; i < got; i++) {
            char c = block[i];
            bool blank = c == ' ' || c == '\n';
            if (c >= '0' && c <= '9')
                value = value * 10 + (uint64_t)(c - '0');
            if (blank && in_word && column++ == wanted)
                sum += value;
            value = blank ? 0 : value;
            column = c == '\n' ? 0 : column;
            in_word = !blank;
        }
    return sum;
}

bool jb_census_scratch(int stage, uint64_t *out)
{
    enum { INODE_BYTES = 1024 };
    struct statfs scratch = { 0 };
    if (stage >= 0 && fstatfs(stage, &scratch) < 0)
        return false;
    *out = (scratch.f_blocks - scratch.f_bfree) * (uint64_t)scratch.f_bsize +
           (scratch.f_files - scratch.f_ffree) * INODE_BYTES;
    return true;
}

static bool count_objects(const jb_census *census, uint64_t *out)
{
    enum { QUEUED_BYTES = 3, SEGMENT_RESIDENT = 14, SEGMENT_SWAPPED };
    if (!jb_census_scratch(census->stage, out))
        return false;
    *out += sum_column(census->segments, SEGMENT_RESIDENT) +
            sum_column(census->segments, SEGMENT_SWAPPED) +
            sum_column(census->queues, QUEUED_BYTES);
    return true;
}

static DIR *list(int dir_fd, const char *path)
{
    JB_AUTO(jb_fd_drop) int fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (listing)
        jb_fd_take(&fd);
    return listing;
}

/* The next process or thread, or zero. */
static int next_task(DIR *listing)
{
    uint64_t id = 0;
    for (const struct dirent *entry = NULL; (entry = readdir(listing));)
        if (jb_decimal(jb_str(entry->d_name), &id) && id > 1)
            return (int)id;
    return 0;
}

/* Sizes are in KiB, as /proc gives them. */
typedef struct {
    int tid; /* a thread that has the process's memory */
    uint64_t parent, private, swapped, shared, tables;
} process;

static bool read_status(int proc, int tid, process *out)
{
    char path[32];
    char text[16384]; /* the caller's groups come before what we want */
    snprintf(path, sizeof path, "%d/status", tid);
    *out = (process){ .tid = tid };
    return jb_file_peek(proc, path, text, sizeof text) &&
           jb_field_number(text, "PPid:", &out->parent) &&
           jb_field_number(text, "RssAnon:", &out->private) &&
           jb_field_number(text, "RssShmem:", &out->shared) &&
           jb_field_number(text, "VmPTE:", &out->tables) &&
           jb_field_number(text, "VmSwap:", &out->swapped);
}

/* False when it has ended. Once its main thread exits, only the others show its memory. */
static bool read_process(int proc, int pid, process *out)
{
    if (read_status(proc, pid, out))
        return true;
    char path[32];
    snprintf(path, sizeof path, "%d/task", pid);
    DIR *threads = list(proc, path);
    bool found = false;
    for (int tid = 0; threads && !found && (tid = next_task(threads));)
        found = read_status(proc, tid, out);
    if (threads)
        closedir(threads);
    return found;
}

static FILE *open_map(int proc, int tid, const char *name)
{
    char path[48];
    snprintf(path, sizeof path, "%d/%s", tid, name);
    JB_AUTO(jb_fd_drop) int fd = openat(proc, path, O_RDONLY | O_CLOEXEC);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (file)
        jb_fd_take(&fd);
    return file;
}

/* The process's share of shared anonymous mappings. Other shared memory is in scratch or in a
 * System V segment, and is counted there. */
static uint64_t shared_anonymous_kib(int proc, const process *who)
{
    FILE *maps = who->shared ? open_map(proc, who->tid, "smaps") : NULL;
    if (!maps)
        return who->shared;
    uint64_t total = 0;
    bool counted = false;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, maps) > 0;) {
        uint64_t share = 0;
        if (line[strcspn(line, "-:")] == '-')
            counted = jb_ends_with(line, " /dev/zero (deleted)\n") || strstr(line, "[anon_shmem:");
        else if (counted && jb_field_number(line, "Pss:", &share))
            total += share;
    }
    free(line);
    fclose(maps);
    return total;
}

static uint64_t exact_kib(const jb_census *census, int proc, const process *who)
{
    /* Between vfork and exec a child has its parent's memory, which is counted once. */
    if (who->parent > 1 && census->share_memory(census->context, who->tid, (int)who->parent))
        return 0;
    char path[48];
    char text[2048];
    snprintf(path, sizeof path, "%d/smaps_rollup", who->tid);
    uint64_t private = 0;
    uint64_t swapped = 0;
    if (jb_file_peek(proc, path, text, sizeof text) &&
        jb_field_number(text, "Pss_Anon:", &private) && jb_field_number(text, "SwapPss:", &swapped))
        return private + swapped + who->tables + shared_anonymous_kib(proc, who);
    /* It has ended, or runs a file that we may not read and so shows only its totals. */
    process again;
    if (!read_status(proc, who->tid, &again))
        return 0;
    return again.private + again.swapped + again.shared + again.tables;
}

static bool count_processes(const jb_census *census, bool exact, uint64_t *held_bytes,
                            uint64_t *mapped_bytes)
{
    *held_bytes = *mapped_bytes = 0;
    if (census->deserted)
        return true;
    DIR *listing = list(census->root, "proc");
    if (!listing)
        return false;
    int proc = dirfd(listing);
    for (int pid = 0; (pid = census->next_process ? census->next_process(census->context, pid)
                                                  : next_task(listing));) {
        process who;
        if (!read_process(proc, pid, &who))
            continue;
        uint64_t kib =
            exact ? exact_kib(census, proc, &who) : who.private + who.swapped + who.tables;
        *held_bytes += kib * JB_KIB;
        *mapped_bytes += who.shared * JB_KIB;
    }
    closedir(listing);
    return true;
}

bool jb_census_take(const jb_census *census, uint64_t limit_bytes, uint64_t *out)
{
    uint64_t objects = 0;
    uint64_t held = 0;
    uint64_t mapped = 0;
    if (!count_objects(census, &objects) || !count_processes(census, false, &held, &mapped))
        return false;
    if (objects + held + mapped <= limit_bytes) {
        *out = jb_max(objects, mapped) + held;
        return true;
    }
    /* A fork during one count has its pages counted whole in the parent and in part in the child,
     * so a breach takes two counts. */
    *out = UINT64_MAX;
    for (int round = 0; round < 2 && *out > limit_bytes; round++) {
        if (!count_objects(census, &objects) || !count_processes(census, true, &held, &mapped))
            return false;
        *out = objects + held;
    }
    return true;
}
