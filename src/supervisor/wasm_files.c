/* Finds the engine, and what the system's loader needs to start it. */
#include "base/path.h"
#include "engine/wasm/version.h"
#include "host/helper.h"
#include "supervisor/wasm.h"

jb_status jb_wasm_find(jb_arena *arena, jb_wasm_files *out, jb_error *err)
{
    if (!*JB_WASMTIME_VERSION)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "this build has no WebAssembly engine, since Wasmtime could not be had: run "
                       "`make` again where pip can download, or name an installed Wasmtime C API "
                       "in WASMTIME_PREFIX");
    const char *program = NULL;
    JB_TRY(jb_helper_find(arena, JB_WASM_PROGRAM, "WebAssembly needs", &program, err));
    jb_wasm_files files = { 0 };
    files.program = jb_tool_resolve(arena, program, &files.program_info);
    files.library =
        jb_tool_resolve(arena, jb_path_join(arena, jb_path_parent(arena, program), JB_WASM_LIBRARY),
                        &files.library_info);
    if (!files.program)
        return jb_fail_errno(err, "cannot find %.300s", program);
    JB_TRY(jb_loader_find(arena, files.program, &files.loader, err));
    if (!files.loader.program)
        return jb_fail(err, JB_E_UNSUPPORTED, "%.300s is static, and so not the one of this build",
                       program);
    if (!files.library &&
        stat(jb_path_join(arena, files.loader.libraries, JB_WASM_LIBRARY), &files.library_info) < 0)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       JB_WASM_LIBRARY " is not beside %.300s: copy it there from the build, or "
                                       "use `make install`",
                       program);
    *out = files;
    return jb_arena_check(arena, err);
}
