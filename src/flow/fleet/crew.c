#include "flow/fleet/crew.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "host/fd.h"

enum {
    STREAMS = JB_FLEET_STREAMS,
    MAX_JOBS = 4096,
    SPARE_FDS = 48,
    FDS_PER_JOB = 5,
    REFUSALS_IN_A_ROW = 8
};
enum { IDLE_MS = 500 };

/* A place for one job at a time. Its files serve the next job too if they stay empty. */
typedef struct {
    jb_arena arena;
    jb_job *job;
    jb_fleet_item item;
    int streams[STREAMS];
    char names[STREAMS][64];
} seat;

typedef struct {
    const jb_crew *crew;
    seat *seats;
    size_t busy;
    bool crowded; /* the first job has started, and there is a seat for each core */
    bool closed;  /* no more jobs start */
    bool cancelled;
    unsigned refusals;
    jb_error first; /* why not every item will be finished */
} shift;

size_t jb_crew_most_jobs(void)
{
    struct rlimit files = { 0 };
    getrlimit(RLIMIT_NOFILE, &files);
    return jb_min(MAX_JOBS, jb_max(1, jb_left(files.rlim_cur, SPARE_FDS) / FDS_PER_JOB));
}

size_t jb_crew_usual_jobs(void)
{
    cpu_set_t ours;
    long count = sched_getaffinity(0, sizeof ours, &ours) == 0 ? CPU_COUNT(&ours)
                                                               : sysconf(_SC_NPROCESSORS_ONLN);
    return jb_min(jb_crew_most_jobs(), count > 0 ? (size_t)count : 1);
}

static void note(shift *s, const jb_error *err, bool close)
{
    if (s->first.status == JB_OK)
        s->first = *err;
    s->closed |= close;
}

/* Always a new file, since the Supervisor of a crew that was killed may still write to the old. */
static jb_status open_streams(const jb_crew *crew, seat *at, jb_error *err)
{
    for (size_t i = 0; i < STREAMS; i++) {
        if (at->streams[i] >= 0)
            continue;
        unlinkat(crew->scratch_fd, at->names[i], 0);
        at->streams[i] =
            openat(crew->scratch_fd, at->names[i], O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (at->streams[i] < 0)
            return jb_fail_errno(err, "cannot make a file for an item's output");
    }
    return JB_OK;
}

static void close_streams(const jb_crew *crew, seat *at)
{
    for (size_t i = 0; i < STREAMS; i++) {
        if (at->streams[i] < 0)
            continue;
        jb_fd_drop(&at->streams[i]);
        unlinkat(crew->scratch_fd, at->names[i], 0);
    }
}

static jb_status keep_streams(const jb_crew *crew, seat *at, jb_error *err)
{
    for (size_t i = 0; i < STREAMS; i++) {
        jb_stream_name name = jb_fleet_stream_name(at->item.number, i);
        struct stat info;
        if (fstat(at->streams[i], &info) == 0 && info.st_size == 0)
            unlinkat(crew->output_fd, name.text, 0); /* an attempt that was never recorded */
        else if (close(jb_fd_take(&at->streams[i])) < 0 ||
                 renameat(crew->scratch_fd, at->names[i], crew->output_fd, name.text) < 0)
            return jb_fail_errno(err, "cannot keep its output as %s", name.text);
    }
    return JB_OK;
}

static jb_status start(shift *s, seat *at, jb_error *err)
{
    const jb_crew *crew = s->crew;
    jb_arena_drop(&at->arena);
    JB_TRY(crew->next(crew->context, &at->arena, &at->item, err));
    s->closed = !at->item.number;
    if (s->closed)
        return JB_OK;
    JB_TRY(open_streams(crew, at, err));
    jb_request request = jb_fleet_request(&at->arena, crew->terms, at->item);
    jb_job_spec spec = {
        .request = &request,
        .out.fd = &at->streams[0],
        .err.fd = &at->streams[1],
        .hurried = true,
        .crowded = s->crowded,
    };
    JB_TRY(jb_job_start(&at->arena, &spec, &at->job, err));
    s->busy++;
    s->crowded = s->crowded || crew->jobs >= jb_crew_usual_jobs();
    return JB_OK;
}

/* Slurm and a shutdown signal every process, so a unit may die before its Supervisor hears of it.
 */
static jb_status check_whole(const jb_crew *crew, const jb_job_result *result, jb_error *err)
{
    if (result->status != JB_OK) {
        *err = result->error;
        return result->status;
    }
    if (result->outcome.kind == JB_TERMINATED && result->outcome.breach == JB_BREACH_CANCELLED)
        return jb_fail(err, JB_E_DENIED, "its run was cancelled");
    if (result->outcome.kind != JB_COMPLETED)
        JB_TRY(jb_fleet_may_go_on(crew->front, err));
    if (result->output_errno)
        return jb_fail(err, JB_E_SYSTEM, "its output could not be written: %s",
                       strerror(result->output_errno));
    return JB_OK;
}

static void finish(shift *s, seat *at, const jb_job_result *result)
{
    const jb_crew *crew = s->crew;
    jb_error err;
    at->job = NULL;
    s->busy--;
    bool whole = check_whole(crew, result, &err) == JB_OK;
    s->refusals = whole ? 0 : s->refusals + 1;
    if (whole && keep_streams(crew, at, &err) == JB_OK &&
        crew->finished(crew->context, at->item, result, &err) == JB_OK)
        return;
    close_streams(crew, at);
    jb_error_prefix(&err, "item %" PRIu64 " (%.200s)", at->item.number, at->item.text);
    note(s, &err, whole || s->refusals >= REFUSALS_IN_A_ROW);
}

static void cancel(shift *s)
{
    jb_error err;
    s->cancelled = true;
    if (jb_fleet_may_go_on(s->crew->front, &err) != JB_OK)
        note(s, &err, true);
    for (seat *at = s->seats; at < s->seats + s->crew->jobs; at++)
        if (at->job)
            jb_job_cancel(at->job);
}

/* poll refuses more entries than a process may have descriptors, so idle seats get none. */
static void step(shift *s, struct pollfd *waits)
{
    seat *end = s->seats + s->crew->jobs;
    struct pollfd *own = waits + 1;
    waits[0] = (struct pollfd){ s->cancelled ? -1 : s->crew->front->cancel_fd, POLLIN, 0 };
    for (seat *at = s->seats; at < end; at++) {
        if (at->job) {
            jb_job_waits(at->job, own);
            own += JB_JOB_WAITS;
        }
    }
    int ready = poll(waits, (nfds_t)(own - waits), s->crew->idle ? IDLE_MS : -1);
    if (ready == 0 && s->crew->idle)
        s->crew->idle(s->crew->context);
    if (ready <= 0)
        return;
    if (waits[0].revents)
        cancel(s);
    own = waits + 1;
    for (seat *at = s->seats; at < end; at++) {
        if (!at->job)
            continue;
        const jb_job_result *result = jb_job_step(at->job, own);
        own += JB_JOB_WAITS;
        if (result)
            finish(s, at, result);
    }
}

jb_status jb_crew_run(const jb_crew *crew, jb_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(64 * JB_MIB);
    shift s = { crew, .seats = jb_arena_array(&arena, crew->jobs, sizeof(seat)) };
    struct pollfd *waits = jb_arena_array(&arena, crew->jobs * JB_JOB_WAITS + 1, sizeof *waits);
    JB_TRY(jb_arena_check(&arena, err));
    for (size_t i = 0; i < crew->jobs; i++) {
        s.seats[i] = (seat){ jb_arena_capped(JB_GIB), .streams = { -1, -1 } };
        for (size_t n = 0; n < STREAMS; n++)
            snprintf(s.seats[i].names[n], sizeof s.seats[i].names[n], "%.20s.seat-%zu.%zu",
                     crew->name, i, n);
    }
    while (!s.closed || s.busy) {
        for (seat *at = s.seats; !s.closed && at < s.seats + crew->jobs; at++)
            if (!at->job && start(&s, at, err) != JB_OK)
                note(&s, err, true);
        if (s.busy)
            step(&s, waits);
    }
    for (seat *at = s.seats; at < s.seats + crew->jobs; at++) {
        close_streams(crew, at);
        jb_arena_drop(&at->arena);
    }
    *err = s.first;
    return err->status;
}
