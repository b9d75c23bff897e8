/* What a unit may have of the host's system: the default grants, and the names that go with them.
 */
#pragma once

#include "admit/request.h"
#include "core/storage.h"

/* Gives a request that has no grants yet the defaults, written out for this host. With an
 * environment they have none of its files. */
JB_MUST_USE jb_status jb_system_defaults(jb_arena *arena, jb_request *request, jb_error *err);

/* Where the defaults hold and a Gpu is granted, adds its drivers' files that are outside /usr. */
void jb_system_add_gpu_files(jb_arena *arena, jb_request *request);

/* Adds those of /bin, /sbin and /lib* that are links to something that `storage` grants. */
void jb_system_links(jb_arena *arena, const jb_storage *storage, jb_links *links);

/* Whether `path` is a name in /dev that every unit has. */
bool jb_device_is_provided(const char *path);

/* Before the grants are settled: takes from `system` what the caller has named as well. */
void jb_system_note_named(jb_request *request);

/* Adds what X programs read beyond the defaults: their resources, and the index of fonts. */
void jb_system_display(jb_arena *arena, jb_request *request);
