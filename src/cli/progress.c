#include "cli/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "host/clock.h"

enum { EVERY_US = 250000 };

jb_progress jb_progress_start(const char *work)
{
    return (jb_progress){ work, isatty(STDERR_FILENO) ? jb_steady_us() + EVERY_US : UINT64_MAX, 0 };
}

void jb_progress_show(void *progress, uint64_t done, uint64_t all)
{
    jb_progress *line = progress;
    uint64_t now_us = jb_steady_us();
    if (now_us < line->due_us)
        return;
    line->due_us = now_us + EVERY_US;
    uint64_t percent = done < all ? done * 100 / all : 100;
    line->columns = fprintf(stderr, "\rjoulebox: %s, %3" PRIu64 "%%", line->work, percent);
}

void jb_progress_drop(jb_progress *progress)
{
    if (progress->columns > 0)
        fprintf(stderr, "\r%*s\r", progress->columns, "");
    progress->columns = 0;
}
