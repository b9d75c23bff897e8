/* The command lines of the display's servers. */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "broker/display.h"
#include "jail/scratch.h"
#include "supervisor/display.h"

/* A square of this side takes 1 GiB. */
enum { MAX_SIDE = 16384 };

static jb_status plan_x(jb_arena *arena, const jb_admitted *unit, jb_display_plan *plan,
                        jb_error *err)
{
    const char *server = jb_sidecar_find(arena, (const char *[]){ "Xvfb", NULL });
    if (!server)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "a display needs Xvfb in /usr/bin or /usr/local/bin: install it (on Debian, "
                       "the packages xvfb and xfonts-base), or drop --display");
    jb_sidecar_request wanted = { .name = "the X server" };
    /* Only the broker leads to its socket, so it needs no cookie. Shared memory is off because the
     * jails share none, and would let a client attach another's segments. */
    jb_strings_add_words(
        arena, &wanted.argv,
        jb_arena_format(arena,
                        "%s " JB_DISPLAY_NAME " -screen 0 %" PRIu64 "x%" PRIu64 "x24 -dpi 96 "
                        "-ac -nolisten tcp -extension MIT-SHM -noreset -s 0 -displayfd 1",
                        server, plan->width, plan->height));
    jb_strings_add_words(arena, &wanted.environment, "HOME=/tmp PATH=/usr/bin:/bin");
    return jb_sidecar_plan_make(arena, &wanted, unit, &plan->x, err);
}

static jb_status find_vnc(jb_arena *arena, const char **server, const char **encoder, jb_error *err)
{
    /* Debian gives the usual name to a wrapper. */
    *server = jb_sidecar_find(arena, (const char *[]){ "X0tigervnc", "x0vncserver", NULL });
    *encoder = jb_sidecar_find(arena, (const char *[]){ "tigervncpasswd", "vncpasswd", NULL });
    if (*server && *encoder)
        return JB_OK;
    return jb_fail(err, JB_E_UNSUPPORTED,
                   "an export needs TigerVNC's x0vncserver and vncpasswd: install them (on Debian, "
                   "the packages tigervnc-scraping-server and tigervnc-tools), or drop --vnc");
}

/* systemd names the stream that it logs by its device and inode. */
static bool is_the_journal(jb_arena *arena, const struct stat *stream)
{
    const char *named = getenv("JOURNAL_STREAM");
    return named && strcmp(named, jb_arena_format(arena, "%ju:%ju", (uintmax_t)stream->st_dev,
                                                  (uintmax_t)stream->st_ino)) == 0;
}

static bool anyone_may_read(jb_arena *arena, const char *path, const struct stat *file)
{
    bool open = S_ISREG(file->st_mode) && (file->st_mode & S_IROTH);
    for (struct stat folder; open && !arena->failed && strcmp(path, "/") != 0;) {
        path = jb_path_parent(arena, path);
        open = stat(path, &folder) == 0 && (folder.st_mode & S_IXOTH);
    }
    return open;
}

/* Every user of the host can reach the port, so the password is all that keeps them out. */
static jb_status check_stderr(jb_arena *arena, const jb_admitted *unit, jb_error *err)
{
    char path[PATH_MAX] = "";
    struct stat info;
    if (readlink("/proc/self/fd/2", path, sizeof path - 1) < 0 || fstat(STDERR_FILENO, &info) < 0)
        return jb_fail_errno(err, "cannot tell where stderr leads");
    if (is_the_journal(arena, &info))
        return jb_fail(
            err, JB_E_DENIED,
            "stderr goes to the system's journal, which would keep the VNC password: send it "
            "to a file that only you can read");
    if (path[0] != '/')
        return JB_OK;
    if (!jb_scratch_covers(&unit->storage, path) &&
        (jb_storage_modes(&unit->storage, path) & JB_READ))
        return jb_fail(err, JB_E_DENIED,
                       "stderr goes to %.300s, where the unit could read the VNC password: send it "
                       "elsewhere, or --deny that file",
                       path);
    if (anyone_may_read(arena, path, &info))
        return jb_fail(err, JB_E_DENIED,
                       "stderr goes to %.300s, where any user could read the VNC password: send it "
                       "elsewhere, or chmod 600 that file",
                       path);
    return jb_arena_check(arena, err);
}

static jb_status plan_vnc(jb_arena *arena, const jb_admitted *unit, jb_display_plan *plan,
                          jb_error *err)
{
    uint16_t port = plan->export.port;
    if (!port)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "display.vnc names no port to export on: add --vnc PORT");
    const char *server = NULL;
    const char *encoder = NULL;
    JB_TRY(find_vnc(arena, &server, &encoder, err));
    if (plan->export.on_stderr)
        JB_TRY(check_stderr(arena, unit, err));
    jb_sidecar_request wanted = { .name = "the VNC server", .port = port };
    jb_strings_add_words(arena, &wanted.argv, "/bin/sh -c");
    jb_strings_add(arena, &wanted.argv, "\"$0\" -f >/tmp/password && exec \"$@\"");
    /* Every client comes from the broker's address, so a blacklist would let any local user lock
     * the owner out. A viewer's window does not resize the screen. */
    jb_strings_add_words(
        arena, &wanted.argv,
        jb_arena_format(arena,
                        "%s %s -rfbport=%u -localhost -SecurityTypes=VncAuth "
                        "-PasswordFile=/tmp/password -UseBlacklist=0 -AlwaysShared "
                        "-AcceptSetDesktopSize=0 -UseSHM=0 -desktop=joulebox",
                        encoder, server, port));
    jb_strings_add_words(arena, &wanted.environment, "DISPLAY=" JB_DISPLAY_NAME " HOME=/tmp");
    return jb_sidecar_plan_make(arena, &wanted, unit, &plan->vnc, err);
}

jb_status jb_display_plan_make(jb_arena *arena, const jb_request *request, const jb_admitted *unit,
                               const jb_display_plan **out, jb_error *err)
{
    const jb_grants *grants = &unit->grants;
    if (!grants->display.enabled && grants->display.vnc)
        return jb_fail(err, JB_E_DENIED,
                       "display.vnc is set, but enabled is false: add --display WxH, or drop it");
    if (!grants->display.enabled)
        return JB_OK;
    if (unit->tier > JB_S3)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "a unit in a virtual machine cannot reach a display: use --tier S2 or S3, "
                       "or drop --display");
    jb_display_plan *plan = jb_arena_array(arena, 1, sizeof *plan);
    JB_TRY(jb_arena_check(arena, err));
    *plan = (jb_display_plan){ grants->display.max_width, grants->display.max_height,
                               .export = request->vnc };
    if (!plan->width || !plan->height || plan->width > MAX_SIDE || plan->height > MAX_SIDE)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "each side of a display has 1 to %d pixels: use --display WxH, or set "
                       "display.max_width and max_height",
                       MAX_SIDE);
    JB_TRY(plan_x(arena, unit, plan, err));
    if (grants->display.vnc)
        JB_TRY(plan_vnc(arena, unit, plan, err));
    *out = plan;
    return JB_OK;
}
