/* What of the host a unit will see, and the options that would show it more. Private to admit. */
#pragma once

#include "admit/admit.h"

/* These take resolved paths. */
bool jb_reach_hidden(const jb_admitted *admitted, const char *path);
bool jb_reach_readable(const jb_admitted *admitted, const char *path);
bool jb_reach_readable_throughout(const jb_admitted *admitted, const char *folder);
bool jb_reach_readable_within(const jb_admitted *admitted, const char *folder); /* some of it */

/* A hidden path that is `folder` or lies beneath it, or NULL; and whether a rule's path does. */
const char *jb_reach_hidden_within(const jb_admitted *admitted, const char *folder);
bool jb_reach_rule_within(const jb_storage *storage, const char *folder);

/* Whether a refusal may say what the host has at a resolved path. Under a ceiling it goes to the
 * unit's author, who may know only of what the ceiling lets be read. */
bool jb_reach_may_tell(jb_arena *arena, const jb_admitted *admitted, const char *path);

/* Under a ceiling, refuses ".." after a name, in `path` or in one of its `links` that a unit may
 * have made. It could lead through any link of the host's and back, and the jail would then have
 * that link. */
JB_MUST_USE jb_status jb_reach_check_detour(jb_arena *arena, const jb_admitted *admitted,
                                            const char *path, const jb_links *links, jb_error *err);

/* Whether the path lies in a folder of the host's that the jail shows. */
bool jb_reach_is_shown(const jb_admitted *admitted, const char *path);

/* Whether `path` is in /proc, /sys or /dev, where no grant shows what the host has. */
bool jb_reach_is_kernel(const char *path);

/* Whether the unit will find each of `links`. */
bool jb_reach_has_links(const jb_admitted *admitted, const jb_links *links);

/* Has the jail recreate `links`. False when one stands where it cannot. */
bool jb_reach_keep_links(jb_arena *arena, jb_admitted *admitted, const jb_links *links);

/* Resolves `name` from the working directory. False when nothing is there. */
bool jb_reach_find(jb_arena *arena, const jb_admitted *admitted, const char *name, jb_links *links,
                   jb_resolved *out);

/* The two names that an argument may hold: itself, and what follows "--option=". */
size_t jb_reach_names_in(const char *argument, const char *names[2]);

/* "--read PATH", ready for a shell. */
const char *jb_reach_read_option(jb_arena *arena, const char *path);

/* The options that grant the toolchain that `program` belongs to, and the one that it links to.
 * NULL when nothing is missing. */
const char *jb_reach_toolchain_options(jb_arena *arena, const jb_admitted *admitted,
                                       const char *program);
