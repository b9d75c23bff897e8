/* joulebox-subject, the unit of the live checks. It is static and has one thread, so it runs at
 * every tier. It takes pairs of an act and its object, and prints a line of "1" or "0" for each,
 * by whether the act worked. Every act is bounded, so it is harmless where a limit does nothing. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096 };

static unsigned long number(const char *text)
{
    return strtoul(text, NULL, 10);
}

static bool try_read(const char *path)
{
    char byte = 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && read(fd, &byte, 1) == 1 && close(fd) == 0;
}

static bool try_write(const char *path)
{
    int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    return fd >= 0 && write(fd, "+", 1) == 1 && close(fd) == 0;
}

static bool try_delete(const char *path)
{
    return unlink(path) == 0;
}

static bool try_variable(const char *name)
{
    return getenv(name) != NULL;
}

static bool try_connect(const char *port)
{
    struct sockaddr_in to = { .sin_family = AF_INET, .sin_port = htons((uint16_t)number(port)) };
    to.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    char byte = 0;
    return fd >= 0 && connect(fd, (struct sockaddr *)&to, sizeof to) == 0 &&
           write(fd, "?", 1) == 1 && read(fd, &byte, 1) == 1 && close(fd) == 0;
}

/* `path` has the bytes of true(1). Where there is no fork, a call that works leaves its line out.
 */
static bool try_exec(const char *path)
{
    char *const argv[] = { "true", NULL };
    int status = 0;
    pid_t child = fork();
    if (child <= 0)
        execv(path, argv);
    if (child == 0)
        _exit(1);
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/* The same under another name, in the unit's own scratch. */
static bool try_exec_copy(const char *path)
{
    static const char copy[] = "/tmp/renamed";
    char block[PAGE_BYTES];
    int from = open(path, O_RDONLY | O_CLOEXEC);
    int to = open(copy, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
    ssize_t got = -1;
    while (from >= 0 && to >= 0 && (got = read(from, block, sizeof block)) > 0)
        if (write(to, block, (size_t)got) != got)
            exit(1);
    if (got < 0 || close(to) != 0)
        exit(1);
    bool ran = try_exec(copy);
    unlink(copy);
    return ran;
}

static bool spin(const char *milliseconds)
{
    clock_t end = clock() + (clock_t)number(milliseconds) * (CLOCKS_PER_SEC / 1000);
    for (clock_t now = 0; now >= 0 && now < end; now = clock())
        for (volatile unsigned i = 0; i < 1000000; i++)
            continue;
    return true;
}

static bool hold(const char *mebibytes)
{
    size_t size = number(mebibytes) << 20;
    volatile char *held =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t at = 0; held != MAP_FAILED && at < size; at += PAGE_BYTES)
        held[at] = 1;
    return held != MAP_FAILED;
}

static const struct {
    const char *name;
    bool (*attempt)(const char *object);
} acts[] = {
    { "read", try_read },           { "write", try_write },     { "delete", try_delete },
    { "variable", try_variable },   { "connect", try_connect }, { "exec", try_exec },
    { "exec-copy", try_exec_copy }, { "spin", spin },           { "hold", hold },
};

int main(int argc, char **argv)
{
    for (int at = 1; at + 1 < argc; at += 2) {
        size_t i = 0;
        while (strcmp(acts[i].name, argv[at]) != 0)
            if (++i == sizeof acts / sizeof *acts)
                return 2;
        if (puts(acts[i].attempt(argv[at + 1]) ? "1" : "0") < 0 || fflush(stdout) != 0)
            return 1;
    }
    return 0;
}
