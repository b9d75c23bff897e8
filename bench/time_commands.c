/* Times commands from spawn to exit, without an interpreter's overhead in the figures.
 *
 *     time-commands ORDER [NAME=VALUE] PROGRAM ARG... [';' [NAME=VALUE] PROGRAM ARG...]...
 *
 * Each digit of ORDER runs the command of that number once, with its output discarded, and prints
 * the nanoseconds that it took and the peak resident KiB of its largest process. A setting holds
 * for its own command alone. */
#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "clock.h"

enum { MAX_COMMANDS = 10 };

/* Our variables, with `setting`, unless it is NULL, in place of its namesake. The caller frees it.
 */
static char **environment_with(char *setting)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **all = (char **)calloc(count + 2, sizeof *all);
    if (!all)
        err(1, "calloc");
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!setting || strncmp(environ[i], setting, strcspn(setting, "=") + 1) != 0)
            all[kept++] = environ[i];
    all[kept] = setting;
    return all;
}

static void time_command(char **words, const posix_spawn_file_actions_t *streams)
{
    char **environment = environment_with(words[0] && strchr(words[0], '=') ? *words++ : NULL);
    if (!words[0])
        errx(2, "a command is empty");

    pid_t pid = 0;
    int status = 0;
    struct rusage usage;
    uint64_t start_ns = steady_ns();
    int failure = posix_spawn(&pid, words[0], streams, NULL, words, environment);
    if (failure)
        errx(1, "%s: %s", words[0], strerror(failure));
    if (wait4(pid, &status, 0, &usage) < 0)
        err(1, "wait4");
    uint64_t took_ns = steady_ns() - start_ns;
    if (status != 0)
        errx(1, "%s failed, with wait status %#x", words[0], status);
    printf("%" PRIu64 " %ld\n", took_ns, usage.ru_maxrss);
    free((void *)environment);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: time-commands ORDER COMMAND [';' COMMAND]...");
    char **commands[MAX_COMMANDS] = { &argv[2] };
    int count = 1;
    for (int i = 2; i < argc; i++) {
        if (strcmp(argv[i], ";") != 0)
            continue;
        if (count == MAX_COMMANDS)
            errx(2, "more than %d commands", MAX_COMMANDS);
        argv[i] = NULL;
        commands[count++] = &argv[i + 1];
    }

    posix_spawn_file_actions_t streams;
    if (posix_spawn_file_actions_init(&streams) != 0 ||
        posix_spawn_file_actions_addopen(&streams, STDOUT_FILENO, "/dev/null", O_WRONLY, 0) != 0)
        errx(1, "out of memory");
    for (const char *digit = argv[1]; *digit; digit++) {
        if (*digit < '0' || *digit >= '0' + count)
            errx(2, "there is no command %c", *digit);
        time_command(commands[*digit - '0'], &streams);
    }
    posix_spawn_file_actions_destroy(&streams);
    return 0;
}
