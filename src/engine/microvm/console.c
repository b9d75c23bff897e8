#include "engine/microvm/console.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/number.h"
#include "host/fd.h"

void jb_vm_console_read(jb_vm_console *console, jb_vm *vm)
{
    char *text = console->text;
    size_t len = strlen(text);
    if (len > JB_VM_CONSOLE_BYTES / 2) {
        memmove(text, text + len - JB_VM_CONSOLE_BYTES / 2, JB_VM_CONSOLE_BYTES / 2);
        len = JB_VM_CONSOLE_BYTES / 2;
    }
    ssize_t got = read(vm->console, text + len, JB_VM_CONSOLE_BYTES - 1 - len);
    text[len + (got < 0 ? 0 : (size_t)got)] = '\0';
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        jb_fd_drop(&vm->console);
}

jb_status jb_vm_console_explain(jb_vm_console *console, jb_vm *vm, jb_error *err)
{
    char *text = console->text;
    enum { MOST_READS = 256, SETTLE_MS = 50 };
    for (int i = 0; i < MOST_READS && vm->console >= 0 && !strstr(text, "Kernel panic") &&
                    poll(&(struct pollfd){ vm->console, POLLIN, 0 }, 1, SETTLE_MS) == 1;
         i++)
        jb_vm_console_read(console, vm);
    size_t len = strlen(text);
    while (len && strchr("\r\n", text[len - 1]))
        text[--len] = '\0';
    const char *line = strstr(text, "Kernel panic");
    if (!line)
        line = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
    return *line ? jb_error_append(err, "%.*s", (int)jb_min(strcspn(line, "\r\n"), 300), line)
                 : err->status;
}
