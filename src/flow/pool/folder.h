/* A pool's folder in the state folder, which no unit reaches: its terms, its book and its socket.
 * Whoever serves the pool holds a lock on the folder itself. */
#pragma once

#include <sys/types.h>
#include <sys/un.h>

#include "core/id.h"
#include "keys/folder.h"

#define JB_POOL_TERMS_NAME "terms.json"
#define JB_POOL_SOCKET_NAME "socket"

/* Unless `make` is set, a missing one is JB_E_NOT_FOUND. Refuses one that others could enter. */
JB_MUST_USE jb_status jb_pool_folder_open(jb_arena *arena, const jb_folder *home, jb_id terms_id,
                                          bool make, jb_folder *out, jb_error *err);

/* Of every pool that was ever served, in the order of their text. */
JB_MUST_USE jb_status jb_pool_ids(jb_arena *arena, const jb_folder *home, jb_id **out,
                                  size_t *count, jb_error *err);

JB_MUST_USE jb_status jb_pool_read_terms(jb_arena *arena, const jb_folder *folder,
                                         const jb_json **out, jb_error *err);

bool jb_pool_is_served(const jb_folder *folder);

/* By way of the descriptor, since the folder's name may be too long for a socket's. */
struct sockaddr_un jb_pool_address(const jb_folder *folder);

/* The process at the other end, unless it is another user's. Zero when it is, or has no number
 * here. */
pid_t jb_pool_own_peer(int socket);
