/* joulebox-wasm: compiles or runs one WebAssembly module. Only the Supervisor starts it, in a jail.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/wasm/engine.h"

static bool read_strings(jb_engine *engine)
{
    const jb_wasm_order *order = &engine->order;
    size_t count =
        (size_t)order->argument_count + order->variable_count + 2 * (size_t)order->preopen_count;
    const char **strings = calloc(1, count * sizeof *strings + order->text_bytes + 1);
    engine->arguments = strings;
    if (!strings)
        return false;
    char *text = (char *)(strings + count);
    const char *end = text + order->text_bytes;
    if (pread(engine->exchange, text, order->text_bytes, sizeof(jb_wasm_exchange)) != end - text)
        return false;
    for (size_t i = 0; i < count; i++, text += strlen(text) + 1) {
        if (text >= end)
            return false;
        strings[i] = text;
    }
    engine->variables = engine->arguments + order->argument_count;
    engine->preopens = engine->variables + order->variable_count;
    return true;
}

static bool read_order(jb_engine *engine, const char *path)
{
    engine->exchange = open(path, O_RDWR | O_CLOEXEC);
    if (engine->exchange < 0 ||
        lseek(engine->exchange, 0, SEEK_END) < (off_t)sizeof(jb_wasm_exchange))
        return false;
    jb_wasm_exchange *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, engine->exchange, 0);
    if (shared == MAP_FAILED)
        return false;
    engine->order = shared->order;
    engine->report = &shared->report;
    return engine->order.protocol == JB_WASM_PROTOCOL &&
           strncmp(engine->order.wasmtime, WASMTIME_VERSION, sizeof engine->order.wasmtime) == 0 &&
           read_strings(engine) && unlink(path) == 0;
}

int main(int argc, char **argv)
{
    jb_engine engine = { 0 };
    errno = 0;
    if (argc != 2 || !read_order(&engine, argv[1])) {
        fprintf(stderr, JB_WASM_PROGRAM ": %s\n",
                errno == ENOMEM ? "out of memory"
                                : "only the joulebox of the same build can start this program");
        _exit(2);
    }
    uint32_t flags = engine.order.flags;
    _exit(flags & JB_WASM_COMPILE     ? jb_compile(&engine)
          : flags & JB_WASM_COMPONENT ? jb_component_run(&engine)
                                      : jb_module_run(&engine));
}
