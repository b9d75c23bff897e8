/* The steps of jb_guest_plan. */
#pragma once

#include "base/number.h"
#include "supervisor/guest.h"
#include "supervisor/loader.h"

/* Of a kernel, packed or not, and of a module. */
#define JB_GUEST_MAX_FILE_BYTES (512 * JB_MIB)

typedef struct {
    const char *image;   /* a bzImage or a vmlinux */
    const char *modules; /* the folder that has modules.builtin; NULL if all is built in */
} jb_guest_kernel;

/* The operator's, the one that scripts/setup unpacked, or an installed one. */
JB_MUST_USE jb_status jb_guest_kernel_find(jb_arena *arena, const jb_vm_config *config,
                                           jb_guest_kernel *out, jb_error *err);

/* Adds the modules `names`, and before each those that it needs, to an initial file system. */
JB_MUST_USE jb_status jb_guest_modules_add(jb_buffer *archive, const char *folder,
                                           const char *const *names, jb_error *err);

/* What a monitor asks of its guest. */
typedef struct {
    const char *const *modules; /* ends with NULL */
    bool unpacked;              /* the kernel as a vmlinux */
} jb_guest_recipe;

typedef struct {
    jb_id kernel, initrd;
} jb_guest_ids;

/* Finds the guest in the cache, or builds it there. Each file is the entry for its id, and has been
 * seen to have that id. */
JB_MUST_USE jb_status jb_guest_build(jb_arena *arena, const char *cache,
                                     const jb_guest_kernel *kernel, const jb_guest_recipe *recipe,
                                     jb_guest_ids *out, jb_error *err);

/* Whether the entry for `id` has that id. One that has not changed is not read again. */
bool jb_guest_has_file(jb_arena *arena, const char *cache, jb_id id);

/* Feeds what changes when the file at `path` does. */
void jb_guest_hash_source(jb_arena *arena, blake3_hasher *hasher, const char *path);

/* Makes an entry in the cache. */
JB_MUST_USE jb_status jb_guest_keep(jb_arena *arena, const char *cache, jb_id key, jb_bytes content,
                                    jb_error *err);

/* A program among the system's, whatever $PATH says; or NULL. */
const char *jb_guest_system_program(jb_arena *arena, const char *name);

/* Refuses all but a regular file, since a pipe would never open. */
JB_MUST_USE jb_status jb_guest_read(jb_arena *arena, const char *path, jb_bytes *out,
                                    jb_error *err);

/* Leaves a file that is not compressed as it is. */
JB_MUST_USE jb_status jb_guest_decompress(jb_arena *arena, jb_bytes *file, jb_error *err);

/* The number after `word` in what `program --version` prints. It is asked once, and cached. */
JB_MUST_USE jb_status jb_guest_monitor_version(jb_arena *arena, const char *cache,
                                               const char *program, const char *word,
                                               const char **out, jb_error *err);

/* Adds `program` to `tools`, with its loader and libraries unless it is static. */
JB_MUST_USE jb_status jb_guest_show_monitor(jb_arena *arena, const char *program, const char *name,
                                            jb_guest *guest, jb_loader *loader, jb_error *err);

/* For a guest whose machine is set: adds the monitor to `tools`, and sets `spare_bytes` and
 * `runtime`. */
JB_MUST_USE jb_status jb_guest_plan_qemu(jb_arena *arena, const jb_vm_config *config,
                                         const char *cache, jb_guest *guest,
                                         jb_guest_recipe *recipe, jb_error *err);

/* The Firecracker that the host file names, or an installed one that can run this machine; NULL
 * leaves it to QEMU. */
const char *jb_guest_firecracker(jb_arena *arena, const jb_vm_config *config,
                                 const jb_grants *grants, const jb_machine *machine);

/* As jb_guest_plan_qemu, for the program at `named`. */
JB_MUST_USE jb_status jb_guest_plan_firecracker(jb_arena *arena, const char *named,
                                                const char *cache, jb_guest *guest,
                                                jb_guest_recipe *recipe, jb_error *err);
