/* joulebox conformance. The vectors and the checks are in a program apart, so no run loads them. */
#include <limits.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/delegate.h"
#include "cli/print.h"

int jb_command_conformance(jb_arena *arena, char *const *argv)
{
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0) {
        jb_say("cannot find this program without /proc/self/exe: %m");
        return JB_EXIT_REFUSED;
    }
    jb_strings words = { 0 };
    jb_error err;
    jb_strings_add(arena, &words, self);
    do
        jb_strings_add(arena, &words, *argv);
    while (*argv++);
    if (jb_arena_check(arena, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_REFUSED);
    return jb_delegate(arena, "joulebox-conformance", "conformance needs",
                       (char *const *)words.items);
}
