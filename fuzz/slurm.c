/* What squeue prints. An array is over only if each line is empty or is a state that we know for an
 * end, so no unknown state has its items run twice. */
#include "flow/fleet/slurm_tools.c" // NOLINT(bugprone-suspicious-include): without Slurm
#include "fuzz.h"

static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    static const char ends[] = "BOOT_FAIL,CANCELLED,COMPLETED,COMPLETING,DEADLINE,FAILED,NODE_FAIL,"
                               "OUT_OF_MEMORY,PREEMPTED,REVOKED,TIMEOUT";
    bool over = !memchr(input.data, '\0', input.len);
    char *rest = (char *)jb_arena_text(arena, input);
    for (const char *line; over && (line = strsep(&rest, "\n"));)
        over = !*line || jb_text_lists(jb_str(ends), ',', line);
    REQUIRE(any_is_live(input) == !over);
}
