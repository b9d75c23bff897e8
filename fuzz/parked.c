/* What is known of a parked process is refused, or is written back as it was read. It never raises
 * a limit, nor lowers one to the zero that means none. */
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "host/fd.h"
#include "host/file.h"
#include "supervisor/parked.h"

static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    jb_parked first;
    jb_parked again;
    jb_error err;
    JB_AUTO(jb_fd_drop) int fd = memfd_create("memory", 0);
    REQUIRE(jb_fd_write(fd, input));
    if (jb_parked_read(arena, fd, &first, &err) != JB_OK)
        return;
    jb_grants grants = {
        .compute = { .cpu_time_ms = 1000, .wall_time_ms = 1000, .energy_budget_uj = 1000 }
    };
    jb_parked_limit(&first, &grants);
    const uint64_t limits[] = { grants.compute.cpu_time_ms, grants.compute.wall_time_ms,
                                grants.compute.energy_budget_uj };
    for (size_t i = 0; i < JB_COUNT(limits); i++)
        REQUIRE(limits[i] >= 1 && limits[i] <= 1000);
    if (jb_parked_append(arena, fd, &first, &err) != JB_OK)
        return;
    REQUIRE(jb_parked_read(arena, fd, &again, &err) == JB_OK);
    REQUIRE(again.argv.count == first.argv.count && again.terminal == first.terminal &&
            again.cpu_time_ms == first.cpu_time_ms &&
            jb_bytes_equal(jcs(arena, again.needs), jcs(arena, first.needs)));
}
