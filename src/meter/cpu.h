/* What this host's processor is, and what one of its threads nominally draws. */
#pragma once

#include "base/arena.h"

/* In the coefficients of cpu.c, an idle thread draws about this part of what a busy one does. */
enum { JB_CPU_IDLE_PERCENT = 21 };

typedef struct {
    const char *model; /* UTF-8, never empty */
    uint32_t busy_mw;  /* one hardware thread at full load */
    bool by_intel;
} jb_cpu;

/* Reads the first block of /proc/cpuinfo's text, as x86-64 and aarch64 write it. A processor that
 * is not in the table gets the average server's figure. */
jb_cpu jb_cpu_describe(jb_arena *arena, const char *cpuinfo);

jb_cpu jb_cpu_of_host(jb_arena *arena);
