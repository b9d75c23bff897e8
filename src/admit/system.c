#include "admit/system.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "admit/reach.h"
#include "base/number.h"
#include "base/path.h"
#include "base/text.h"
#include "core/glob.h"
#include "host/fd.h"
#include "host/listing.h"

/* A name in a folder, where a last "*" stands for any ending; and the parts of it to grant, when
 * the whole may hold secrets. */
typedef struct {
    const char *name;
    const char *parts;
} system_row;

static const system_row in_root[] = {
    { "usr", NULL },   { "bin", NULL },   { "sbin", NULL },   { "lib", NULL },
    { "lib32", NULL }, { "lib64", NULL }, { "libx32", NULL }, { 0 },
};

/* Nothing here may hold a secret or tell one host from another. Each path costs the jail a mount.
 */
static const system_row in_etc[] = {
    { "alternatives", NULL },
    { "ld.so.cache", NULL },
    { "ld-musl-*", NULL },
    { "os-release", NULL },
    { "mime.types", NULL },
    { "protocols", NULL },
    { "services", NULL },
    { "fonts", NULL },
    { "terminfo", NULL },
    { "ssl", "certs cert.pem openssl.cnf" },
    { "ca-certificates", "extracted" },
    { "pki", "ca-trust java tls/certs tls/cert.pem tls/openssl.cnf" },
    { "crypto-policies", NULL },
    { "python3.*", NULL },
    { "perl", NULL },
    { "java", NULL },
    { "java-*", NULL },
    { "maven", "m2.conf logging" },
    { "m2.conf", NULL },
    { 0 },
};

static const system_row *row_for(const system_row *rows, const char *name)
{
    for (; rows->name; rows++) {
        size_t len = strcspn(rows->name, "*");
        if (strncmp(name, rows->name, len) == 0 && (rows->name[len] || !name[len]))
            return rows;
    }
    return NULL;
}

static void grant(jb_arena *arena, jb_request *request, const char *path, bool folder)
{
    if (!jb_utf8_valid(jb_str(path)))
        return;
    const char *glob = jb_glob_join(arena, path, folder ? "**" : "");
    jb_strings_add(arena, &request->grants.storage.read, glob);
    jb_strings_add(arena, &request->system, glob);
}

/* For a name that may be missing, or a link. Most links lead into /usr, which is granted anyway. */
static jb_status grant_target(jb_arena *arena, jb_request *request, const char *folder,
                              const char *name, jb_error *err)
{
    jb_links links = { 0 };
    jb_resolved found;
    if (request->tree)
        return JB_OK;
    jb_status status = jb_resolve(arena, folder, name, &links, &found, err);
    /* Else a passing failure would leave a durable run with less than the defaults for good. */
    if (status == JB_E_SYSTEM && !jb_errno_is_absence(err->os_errno))
        return status;
    if (status != JB_OK || (!S_ISDIR(found.type) && !S_ISREG(found.type)))
        return JB_OK;
    for (size_t i = 0; i < links.count; i++)
        jb_links_add(arena, &request->links, links.items[i]);
    if (!jb_path_within(found.path, "/usr") || strcmp(found.path, "/usr") == 0)
        grant(arena, request, found.path, S_ISDIR(found.type));
    return JB_OK;
}

static jb_status grant_rows(jb_arena *arena, jb_request *request, const char *path,
                            const system_row *rows, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    jb_listing listing = { .fd = fd };
    for (const struct dirent64 *entry; fd >= 0 && (entry = jb_listing_next(&listing));) {
        const system_row *row = row_for(rows, entry->d_name);
        if (!row)
            continue;
        if (row->parts) {
            for (jb_bytes rest = jb_str(row->parts), part; jb_text_split(&rest, ' ', &part);)
                JB_TRY(grant_target(arena, request, path,
                                    jb_path_join(arena, row->name, jb_arena_text(arena, part)),
                                    err));
        } else if (entry->d_type == DT_DIR || entry->d_type == DT_REG) {
            grant(arena, request, jb_path_join(arena, path, entry->d_name),
                  entry->d_type == DT_DIR);
        } else {
            JB_TRY(grant_target(arena, request, path, entry->d_name, err));
        }
    }
    return errno && !jb_errno_is_absence(errno) ? jb_fail_errno(err, "cannot list %s", path)
                                                : JB_OK;
}

jb_status jb_system_defaults(jb_arena *arena, jb_request *request, jb_error *err)
{
    request->grants = (jb_grants){
        .compute = { .devices = 1U << JB_CPU,
                     .energy_budget_uj = UINT64_C(10) * 1000 * 1000 * 1000 * 1000,
                     .cpu_time_ms = UINT64_C(24) * 60 * 60 * 1000,
                     .memory_bytes = 4 * JB_GIB },
        .host = { .logging = true, .clock = true, .random = true },
        .process = { .exec = true, .max_processes = 1024 },
        .isolation = jb_isolation_names[JB_S2],
    };
    request->grants_program = true;
    jb_strings_add(arena, &request->grants.process.programs, "*");
    if (request->tree)
        return JB_OK;
    for (const system_row *row = in_root; row->name; row++)
        JB_TRY(grant_target(arena, request, "/", row->name, err));
    return grant_rows(arena, request, "/etc", in_etc, err);
}

void jb_system_add_gpu_files(jb_arena *arena, jb_request *request)
{
    static const char *const folders[] = { "etc/OpenCL/vendors", "etc/vulkan/icd.d", "opt/amdgpu",
                                           "opt/rocm" };
    if (!request->grants_program || !(request->grants.compute.devices & 1U << JB_GPU))
        return;
    for (size_t i = 0; i < JB_COUNT(folders); i++)
        grant_target(arena, request, "/", folders[i], &(jb_error){ 0 });
}

void jb_system_note_named(jb_request *request)
{
    const jb_strings *read = &request->grants.storage.read;
    size_t kept = 0;
    for (size_t i = 0; i < request->system.count; i++) {
        const char *glob = request->system.items[i];
        bool named = false;
        for (size_t n = 0; n < read->count && !named; n++)
            named = read->items[n] != glob && strcmp(read->items[n], glob) == 0;
        if (!named)
            request->system.items[kept++] = glob;
    }
    request->system.count = kept;
}

void jb_system_display(jb_arena *arena, jb_request *request)
{
    grant_target(arena, request, "/etc", "X11/app-defaults", &(jb_error){ 0 });
    grant_target(arena, request, "/var/cache", "fontconfig", &(jb_error){ 0 });
}

static bool grants_any_of(const jb_storage *storage, const char *folder)
{
    return jb_reach_rule_within(storage, folder) || jb_storage_modes(storage, folder) != 0;
}

void jb_system_links(jb_arena *arena, const jb_storage *storage, jb_links *links)
{
    for (const system_row *row = in_root; row->name; row++) {
        jb_links followed = { 0 };
        jb_resolved found;
        jb_error ignored;
        if (jb_resolve(arena, "/", row->name, &followed, &found, &ignored) != JB_OK ||
            !grants_any_of(storage, found.path))
            continue;
        for (size_t i = 0; i < followed.count; i++)
            jb_links_add(arena, links, followed.items[i]);
    }
}

bool jb_device_is_provided(const char *path)
{
    const char *name = jb_path_below(path, "/dev");
    return name && jb_text_lists(jb_str("null zero full random urandom tty stdin stdout stderr"),
                                 ' ', name);
}
