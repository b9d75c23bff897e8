/* Takes the command, in a jail that was built before anyone knew it. */
#include <sys/mman.h>

#include "init/init.h"

/* The file starts with the two lists, in which each pointer is an offset so far. */
static bool map_words(jb_init *init, const jb_init_command *command, int file)
{
    long address =
        jb_sys6(SYS_mmap, 0, (long)command->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
    if (address < 0)
        return false;
    long *words = (long *)address; // NOLINT(performance-no-int-to-ptr)
    for (uint32_t i = 0; i < command->argument_count + command->variable_count + 2; i++)
        words[i] += words[i] ? address : 0;
    init->argv = (char **)words;
    init->envp = init->argv + command->argument_count + 1;
    return true;
}

bool jb_init_take_command(jb_init *init, const jb_init_parcel *parcel, const int *fds)
{
    const jb_init_command *command = &parcel->command;
    static const int numbers[] = { 0, 1, 2, JB_INIT_TERMINAL_FD };
    bool sound = true;
    for (int i = 0; i < JB_COMMAND_FDS; i++) {
        if (!(parcel->filled >> i & 1))
            continue;
        sound = sound && (i == JB_COMMAND_WORDS ? map_words(init, command, *fds)
                                                : jb_sys(SYS_dup3, *fds, numbers[i], 0) >= 0);
        (void)jb_sys(SYS_close, *fds++);
    }
    (void)jb_sys(SYS_umask, command->umask);
    return sound && jb_sys(SYS_prlimit64, 0, RLIMIT_NOFILE, &command->files, 0) == 0;
}
