/* What a guest says of its unit's denials and missing paths: it can suggest no option but those
 * about programs, and no path that is not absolute. */
#include "fuzz.h"
#include "supervisor/microvm_report.c" // NOLINT(bugprone-suspicious-include): without a guest

static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    JB_AUTO(jb_fd_drop) int exchange = file_of(input);
    JB_AUTO(jb_misses_drop) jb_misses misses = jb_misses_empty();
    jb_denials denials = { .arena = arena };
    const jb_microvm vm = { .exchange = exchange };
    const jb_vm_report report = { .denial_count = JB_VM_DENIALS_MAX };
    take_kept(&vm, &report, JB_SAY_DENIAL, take_denial, &denials);
    take_kept(&vm, &report, JB_SAY_MISS, take_miss, &misses);
    for (size_t i = 0; i < denials.count; i++) {
        const char *option = denials.items[i].allow_with;
        REQUIRE(jb_starts_with(option, JB_WITHOUT) || jb_starts_with(option, "--allow-exec") ||
                jb_starts_with(option, "--deny-write"));
    }
    for (size_t i = 0; i < misses.count; i++)
        REQUIRE(misses.items[i].path[0] == '/' && misses.items[i].of_link <= 1);
    jcs(arena, jb_denials_json(arena, &denials));
}
