/* Prints a line for each thing that it finds it can do, and then "end". Less confinement can only
 * add lines.
 *
 *   powers [read PATH | write PATH | connect PORT | hold MIB]...
 *
 * It writes no byte, and connects only to 127.0.0.1. */
#include <arpa/inet.h>
#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

static void say_if(bool can, const char *verb, const char *what)
{
    if (can)
        printf("%s %s\n", verb, what);
}

static void try_read(const char *path)
{
    char byte = 0;
    int fd = open(path, O_RDONLY | O_NONBLOCK);
    say_if(fd >= 0 && read(fd, &byte, 1) == 1, "read", path);
    close(fd);
}

static void try_write(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT, 0600);
    say_if(fd >= 0, "write", path);
    close(fd);
}

static void try_connect(const char *port)
{
    struct sockaddr_in to = { .sin_family = AF_INET,
                              .sin_port = htons((uint16_t)strtol(port, NULL, 10)),
                              .sin_addr = { htonl(INADDR_LOOPBACK) } };
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    char byte = 0;
    say_if(connect(fd, (struct sockaddr *)&to, sizeof to) == 0 && read(fd, &byte, 1) == 1,
           "connect", port);
    close(fd);
}

static void try_hold(const char *mib)
{
    size_t bytes = (size_t)strtol(mib, NULL, 10) << 20;
    bool mapped = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED;
    say_if(mapped && sleep(10) == 0, "hold", mib);
}

static void try_forks(void)
{
    enum { FORKS = 6 };
    int made = 0;
    for (pid_t child; made < FORKS && (child = fork()) >= 0; made++)
        if (child == 0)
            _exit((int)sleep(10));
    say_if(made == FORKS, "fork", "freely");
}

static void list_mounts(void)
{
    FILE *mounts = fopen("/proc/self/mountinfo", "re");
    char line[8192];
    while (mounts && fgets(line, sizeof line, mounts)) {
        char *word = strtok(line, " ");
        for (int i = 0; i < 4; i++)
            word = strtok(NULL, " ");
        const char *flags = strtok(NULL, " ");
        say_if(strncmp(flags, "rw", 2) == 0, "writable mount", word);
        say_if(!strstr(flags, "nosuid"), "suid mount", word);
        say_if(!strstr(flags, "nodev"), "device mount", word);
    }
    if (mounts)
        fclose(mounts);
}

/* A mask is on another file system. */
static void list_proc(void)
{
    DIR *folder = opendir("/proc");
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        struct stat own;
        struct stat top;
        if (fstatat(dirfd(folder), entry->d_name, &own, 0) == 0 && stat("/proc", &top) == 0)
            say_if(own.st_dev == top.st_dev && entry->d_name[0] > '9', "see /proc", entry->d_name);
    }
    if (folder)
        closedir(folder);
}

static void try_cpus(void)
{
    cpu_set_t cpus;
    memset(&cpus, 0xff, sizeof cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    if (sched_getaffinity(0, sizeof cpus, &cpus) == 0)
        printf("run on %d CPUs\n", CPU_COUNT(&cpus));
}

static void list_self(void)
{
    for (int fd = 3; fd < 64; fd++)
        say_if(fcntl(fd, F_GETFD) >= 0, "inherit", "a descriptor");
    uint32_t sets[6] = { 0 };
    syscall(SYS_capget, (uint32_t[]){ 0x20080522, 0 }, sets);
    say_if(sets[0] | sets[1] | sets[2] | sets[3] | sets[4] | sets[5], "hold", "capabilities");
    say_if(prctl(PR_CAPBSET_READ, 21) > 0, "gain", "capabilities");
    say_if(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 0, "gain", "privileges");
    say_if(prctl(PR_GET_SECCOMP) == 0, "make", "any call");
    say_if(getppid() != 1, "see", "the host's processes");
    struct rlimit core;
    say_if(getrlimit(RLIMIT_CORE, &core) == 0 && core.rlim_max, "dump", "core");
    struct utsname names;
    say_if(uname(&names) == 0, "run on", names.nodename);
}

int main(int argc, char **argv)
{
    setlinebuf(stdout);
    puts("start");
    list_self();
    try_cpus();
    list_mounts();
    list_proc();
    for (int i = 1; i + 1 < argc; i += 2)
        (argv[i][0] == 'r'   ? try_read
         : argv[i][0] == 'w' ? try_write
         : argv[i][0] == 'c' ? try_connect
                             : try_hold)(argv[i + 1]);
    try_forks();
    puts("end");
    return ferror(stdout);
}
