#include "flow/fleet/slurm_tools.h"

#include <sys/mman.h>
#include <sys/wait.h>

#include "base/number.h"
#include "base/text.h"
#include "host/child.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/memory_file.h"

#define ARENA_CAP_BYTES (64 * JB_MIB)

enum { NOT_STARTED = 127 };

/* A user's defaults for squeue and scancel could hide our array from them, or ask a question. */
static int execute(void *context)
{
    char *const *argv = context;
    char **kept = environ;
    for (char **each = environ; *each; each++)
        if (!jb_starts_with(*each, "SQUEUE_") && !jb_starts_with(*each, "SCANCEL_"))
            *kept++ = *each;
    *kept = NULL;
    execvp(argv[0], argv);
    return NOT_STARTED;
}

static jb_status refuse(const char *program, int errors_fd, jb_error *err)
{
    char said[600];
    lseek(errors_fd, 0, SEEK_SET);
    jb_fd_peek(errors_fd, said, sizeof said);
    for (char *end = NULL; (end = strchr(said, '\n'));)
        *end = end[1] ? ' ' : '\0';
    return jb_fail(err, JB_E_SYSTEM, "%s failed%s%s", program, *said ? ": " : "", said);
}

/* Each of them gives up by itself on a controller that does not answer. */
static jb_status call(jb_arena *arena, jb_strings argv, const char *name, jb_bytes input,
                      jb_bytes *output, jb_error *err)
{
    jb_strings_add(arena, &argv, name);
    jb_strings_add(arena, &argv, NULL);
    JB_TRY(jb_arena_check(arena, err));
    JB_AUTO(jb_fd_drop) int in = jb_memory_file("stdin", input);
    JB_AUTO(jb_fd_drop) int out = memfd_create("stdout", MFD_CLOEXEC);
    JB_AUTO(jb_fd_drop) int errors = memfd_create("stderr", MFD_CLOEXEC);
    JB_AUTO(jb_fd_drop) int process = -1;
    if (in < 0 || out < 0 || errors < 0)
        return jb_fail_errno(err, "cannot start %s", argv.items[0]);
    JB_TRY(jb_child_start((const int[]){ in, out, errors, -1 }, execute, (void *)argv.items,
                          &process, err));
    siginfo_t end = jb_child_wait(process, 0);
    if (!end.si_pid)
        return jb_fail_errno(err, "cannot wait for %s", argv.items[0]);
    if (end.si_code == CLD_EXITED && end.si_status == NOT_STARTED)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "cannot start %s: run this on a host that submits Slurm jobs, with Slurm's "
                       "commands on PATH",
                       argv.items[0]);
    if (end.si_code != CLD_EXITED || end.si_status != 0)
        return refuse(argv.items[0], errors, err);
    lseek(out, 0, SEEK_SET);
    return jb_fd_read(arena, out, 16 * JB_MIB, output, err);
}

static jb_strings words_of(jb_arena *arena, const char *line)
{
    jb_strings words = { 0 };
    jb_strings_add_words(arena, &words, line);
    return words;
}

jb_status jb_slurm_submit(const char *name, const jb_strings *options, jb_bytes script,
                          jb_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(ARENA_CAP_BYTES);
    jb_strings argv = words_of(&arena, "sbatch");
    jb_strings_add_all(&arena, &argv, options);
    jb_strings_add(&arena, &argv, "--job-name");
    return call(&arena, argv, name, script, &(jb_bytes){ 0 }, err);
}

/* A job on a node that was lost stays COMPLETING until the node is given up. */
static bool any_is_live(jb_bytes states)
{
    static const char *const over[] = { "BOOT_FAIL", "CANCELLED", "COMPLETED", "COMPLETING",
                                        "DEADLINE",  "FAILED",    "NODE_FAIL", "OUT_OF_MEMORY",
                                        "PREEMPTED", "REVOKED",   "TIMEOUT" };
    for (jb_bytes state = { 0 }; jb_text_split(&states, '\n', &state);)
        if (state.len && jb_name_index(over, JB_COUNT(over), state) < 0)
            return true;
    return false;
}

jb_status jb_slurm_is_live(const char *name, bool *out, jb_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(ARENA_CAP_BYTES);
    jb_strings argv = words_of(&arena, "squeue --noheader --all --states=all --format=%T --name");
    jb_bytes states = { 0 };
    JB_TRY(call(&arena, argv, name, jb_str(""), &states, err));
    *out = any_is_live(states);
    return JB_OK;
}

jb_status jb_slurm_cancel(const char *name, jb_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(ARENA_CAP_BYTES);
    return call(&arena, words_of(&arena, "scancel --name"), name, jb_str(""), &(jb_bytes){ 0 },
                err);
}
