/* The host's clocks, in microseconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

static inline uint64_t jb_clock_us(clockid_t clock)
{
    struct timespec now = { 0 };
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

/* Since 1970, in UTC. */
static inline uint64_t jb_now_us(void)
{
    return jb_clock_us(CLOCK_REALTIME);
}

/* For intervals. It never steps. */
static inline uint64_t jb_steady_us(void)
{
    return jb_clock_us(CLOCK_MONOTONIC);
}

static inline bool jb_time_equal(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}
