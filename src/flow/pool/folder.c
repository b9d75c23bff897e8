#include "flow/pool/folder.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>

#include "base/number.h"
#include "base/path.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/listing.h"

#define POOLS_NAME "pools"
#define ID_PREFIX "b3:"

static jb_status open_private(jb_arena *arena, const jb_folder *parent, const char *name, bool make,
                              jb_folder *out, jb_error *err)
{
    if (make && mkdirat(parent->fd, name, 0700) < 0 && errno != EEXIST)
        return jb_folder_fail(parent, "make", name, err);
    JB_AUTO(jb_fd_drop)
    int fd = openat(parent->fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat info;
    if (fd < 0 && errno == ENOENT)
        return jb_fail(err, JB_E_NOT_FOUND, "%s/%s does not exist", parent->path, name);
    if (fd < 0 || fstat(fd, &info) < 0)
        return jb_folder_fail(parent, "open", name, err);
    if (info.st_uid != geteuid() || (info.st_mode & 077))
        return jb_fail(err, JB_E_DENIED,
                       "%s/%s is open to other users: make it yours, with mode 700", parent->path,
                       name);
    *out = (jb_folder){ jb_fd_take(&fd), jb_path_join(arena, parent->path, name) };
    return JB_OK;
}

jb_status jb_pool_folder_open(jb_arena *arena, const jb_folder *home, jb_id terms_id, bool make,
                              jb_folder *out, jb_error *err)
{
    JB_AUTO(jb_folder_drop) jb_folder pools = { .fd = -1 };
    JB_TRY(open_private(arena, home, POOLS_NAME, make, &pools, err));
    jb_id_text name = jb_id_format(terms_id);
    return open_private(arena, &pools, name.text + strlen(ID_PREFIX), make, out, err);
}

jb_status jb_pool_ids(jb_arena *arena, const jb_folder *home, jb_id **out, size_t *count,
                      jb_error *err)
{
    JB_AUTO(jb_folder_drop) jb_folder pools = { .fd = -1 };
    jb_status status = open_private(arena, home, POOLS_NAME, false, &pools, err);
    if (status != JB_OK && status != JB_E_NOT_FOUND)
        return status;
    jb_strings names = { 0 };
    if (pools.fd >= 0 && !jb_listing_names(arena, pools.fd, "", &names))
        return jb_folder_fail(home, "list", POOLS_NAME, err);
    jb_id *ids = jb_arena_array(arena, names.count + 1, sizeof *ids);
    JB_TRY(jb_arena_check(arena, err));
    *out = ids;
    *count = 0;
    for (size_t i = 0; i < names.count; i++)
        *count += jb_id_parse(jb_str(jb_arena_format(arena, ID_PREFIX "%s", names.items[i])),
                              &ids[*count]);
    return jb_arena_check(arena, err);
}

jb_status jb_pool_read_terms(jb_arena *arena, const jb_folder *folder, const jb_json **out,
                             jb_error *err)
{
    JB_AUTO(jb_fd_drop) int fd = -1;
    struct stat info;
    jb_bytes text = { 0 };
    jb_json *terms = NULL;
    JB_TRY(jb_folder_open(folder, JB_POOL_TERMS_NAME, O_RDONLY, &fd, &info, err));
    if (jb_fd_read(arena, fd, 64 * JB_MIB, &text, err) != JB_OK ||
        jb_json_parse(arena, text, &terms, err) != JB_OK)
        return jb_error_prefix(err, "%s/" JB_POOL_TERMS_NAME, folder->path);
    *out = terms;
    return JB_OK;
}

bool jb_pool_is_served(const jb_folder *folder)
{
    if (flock(folder->fd, LOCK_SH | LOCK_NB) < 0)
        return true;
    flock(folder->fd, LOCK_UN);
    return false;
}

struct sockaddr_un jb_pool_address(const jb_folder *folder)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof address.sun_path, "%s/" JB_POOL_SOCKET_NAME,
             jb_fd_link(folder->fd).text);
    return address;
}

pid_t jb_pool_own_peer(int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid()
               ? peer.pid
               : 0;
}
