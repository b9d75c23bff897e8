/* The vectors of classes C1 to C10 (§10), as conformance/README.md describes them. */
#pragma once

#include "base/bytes.h"
#include "conformance/tally.h"

enum { JB_CLASSES = 10, JB_PACK_MAX_FILE_MIB = 16 };

typedef struct {
    const char *name;
    jb_bytes text;
} jb_pack_file;

typedef struct {
    const jb_pack_file *files;
    size_t count;
} jb_pack;

/* The files of conformance/, as they were at the build. */
extern const jb_pack jb_pack_built_in;

/* Every NAME.json in a folder. Refuses one that no class runs, which would be a skip. */
JB_MUST_USE jb_status jb_pack_read(jb_arena *arena, const char *folder, jb_pack *out,
                                   jb_error *err);

/* `number` is from 1 to JB_CLASSES. A file or a list that is missing or empty is a failure. */
jb_tally jb_pack_run(jb_arena *arena, const jb_pack *pack, unsigned number);
const char *jb_class_title(unsigned number);
