/* Files of conformance vectors: each vector passes or fails with a cause. The input is a file's
 * name, a newline and the file. */
#include "base/text.h"
#include "conformance/pack.h"
#include "fuzz.h"

static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    jb_bytes name = { 0 };
    if (!jb_text_split(&input, '\n', &name))
        return;
    const jb_pack_file file = { jb_arena_text(arena, name), input.len ? input : jb_str("") };
    for (unsigned number = 1; number <= JB_CLASSES; number++) {
        jb_tally tally = jb_pack_run(arena, &(jb_pack){ &file, 1 }, number);
        REQUIRE(tally.passed + tally.failures.count > 0 || arena->failed);
        for (size_t i = 0; i < tally.failures.count; i++)
            REQUIRE(strstr(tally.failures.items[i], ".json: ") || arena->failed);
    }
}
