#include "supervisor/job.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/timerfd.h>

#include "host/channel.h"
#include "host/child.h"
#include "host/fd.h"
#include "host/memory_file.h"
#include "supervisor/job_child.h"

enum { OUT, ERR, ANSWER, PIPES, PROCESS = PIPES, REMINDER };
_Static_assert(REMINDER + 1 == JB_JOB_WAITS, "a descriptor for each wait");

struct jb_job {
    jb_arena *arena;
    int fds[JB_JOB_WAITS];
    jb_buffer answer;
    bool over;
    jb_job_result result;
};

static void close_all(jb_job *job)
{
    jb_fds_drop(job->fds, JB_JOB_WAITS);
}

static jb_status open_input(jb_bytes input, int *fd, jb_error *err)
{
    *fd = jb_memory_file("stdin", input);
    return *fd < 0 ? jb_fail_errno(err, "cannot hold the unit's input") : JB_OK;
}

static jb_status spawn(jb_job *job, const jb_job_spec *spec, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int input = -1;
    JB_AUTO(jb_fd_drop) int out = -1;
    JB_AUTO(jb_fd_drop) int errors = -1;
    JB_AUTO(jb_fd_drop) int answer = -1;
    if (!spec->input_fd && spec->input.len)
        JB_TRY(open_input(spec->input, &input, err));
    if (!spec->out.fd)
        JB_TRY(jb_channel_pipe(&job->fds[OUT], &out, err));
    if (!spec->err.fd)
        JB_TRY(jb_channel_pipe(&job->fds[ERR], &errors, err));
    JB_TRY(jb_channel_pipe(&job->fds[ANSWER], &answer, err));
    const int fds[JB_CHILD_FDS] = {
        spec->input_fd ? *spec->input_fd : input,
        spec->out.fd ? *spec->out.fd : out,
        spec->err.fd ? *spec->err.fd : errors,
        answer,
    };
    jb_job_spec copy = *spec;
    return jb_child_start(fds, jb_job_child, &copy, &job->fds[PROCESS], err);
}

jb_status jb_job_start(jb_arena *arena, const jb_job_spec *spec, jb_job **out, jb_error *err)
{
    jb_job *job = jb_arena_array(arena, 1, sizeof *job);
    JB_TRY(jb_arena_check(arena, err));
    job->arena = arena;
    job->answer = jb_buffer_in(arena);
    job->result.out = jb_capture_in(arena, spec->out.head_max, spec->out.tail_max);
    job->result.err = jb_capture_in(arena, spec->err.head_max, spec->err.tail_max);
    for (size_t i = 0; i < JB_JOB_WAITS; i++)
        job->fds[i] = -1;
    if (spawn(job, spec, err) != JB_OK) {
        close_all(job);
        return JB_E_SYSTEM;
    }
    *out = job;
    return JB_OK;
}

static bool is_reading(const jb_job *job)
{
    return job->fds[OUT] >= 0 || job->fds[ERR] >= 0 || job->fds[ANSWER] >= 0;
}

void jb_job_waits(const jb_job *job, struct pollfd waits[JB_JOB_WAITS])
{
    for (size_t i = 0; i < JB_JOB_WAITS; i++)
        waits[i] = (struct pollfd){ job->fds[i], POLLIN, 0 };
    if (is_reading(job))
        waits[PROCESS].fd = -1;
}

static void read_some(jb_job *job, size_t pipe)
{
    uint8_t block[16384]; /* each page of it faults again after each fork */
    ssize_t got = read(job->fds[pipe], block, sizeof block);
    if (got > 0 && pipe == ANSWER)
        jb_buffer_add(&job->answer, jb_bytes_of(block, (size_t)got));
    else if (got > 0)
        jb_capture_add(pipe == OUT ? &job->result.out : &job->result.err,
                       jb_bytes_of(block, (size_t)got));
    else if (got == 0 || errno != EINTR)
        jb_fd_drop(&job->fds[pipe]);
}

static void conclude(jb_job *job)
{
    jb_job_result *result = &job->result;
    int signal = jb_child_reap(&job->fds[PROCESS]);
    close_all(job);
    job->over = true;
    jb_error err;
    if (jb_job_answer_read(job->arena, jb_buffer_bytes(&job->answer), result, &err) == JB_OK)
        return;
    /* The Supervisor blocks SIGTERM before it starts the unit. */
    result->started = signal != SIGTERM;
    result->report = NULL;
    if (signal == SIGTERM)
        result->status = jb_fail(&result->error, JB_E_DENIED, "cancelled before it started");
    else if (signal)
        result->status =
            jb_fail(&result->error, JB_E_SYSTEM, "the Supervisor was killed by signal %d", signal);
    else
        result->status =
            jb_fail(&result->error, JB_E_SYSTEM, "no answer from the Supervisor: %.900s", err.text);
}

const jb_job_result *jb_job_step(jb_job *job, const struct pollfd waits[JB_JOB_WAITS])
{
    if (job->over)
        return &job->result;
    for (size_t i = 0; i < PIPES; i++)
        if (waits[i].revents)
            read_some(job, i);
    uint64_t ticks = 0;
    if (waits[REMINDER].revents && read(job->fds[REMINDER], &ticks, sizeof ticks) > 0)
        jb_child_signal(job->fds[PROCESS], SIGTERM);
    if (waits[PROCESS].revents)
        conclude(job);
    return job->over ? &job->result : NULL;
}

static const jb_job_result *await_end(jb_job *job, int cancel_fd)
{
    while (!job->over) {
        struct pollfd waits[JB_JOB_WAITS + 1];
        jb_job_waits(job, waits);
        waits[JB_JOB_WAITS] = (struct pollfd){ job->result.cancelled ? -1 : cancel_fd, POLLIN, 0 };
        if (poll(waits, JB_COUNT(waits), -1) < 0)
            continue;
        if (waits[JB_JOB_WAITS].revents)
            jb_job_cancel(job);
        jb_job_step(job, waits);
    }
    return &job->result;
}

/* The Supervisor takes a second signal, a second after the first, as the order to kill. Without a
 * timer the unit just has its full grace. */
void jb_job_cancel(jb_job *job)
{
    static const struct itimerspec reminders = { .it_value = { 1, 50000000 },
                                                 .it_interval = { 0, 500000000 } };
    if (job->over || job->result.cancelled)
        return;
    job->result.cancelled = true;
    jb_child_signal(job->fds[PROCESS], SIGTERM);
    job->fds[REMINDER] = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (job->fds[REMINDER] >= 0)
        timerfd_settime(job->fds[REMINDER], 0, &reminders, NULL);
}

const jb_job_result *jb_job_run(jb_arena *arena, const jb_job_spec *spec, int cancel_fd)
{
    jb_job *job = NULL;
    jb_error err;
    if (jb_job_start(arena, spec, &job, &err) == JB_OK)
        return await_end(job, cancel_fd);
    jb_job_result *result = jb_arena_array(arena, 1, sizeof *result);
    if (result)
        *result = (jb_job_result){ .status = err.status, .error = err };
    return result;
}
