#include "engine/wasm/engine.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/number.h"
#include "engine/wasm/tape.h"
#include "host/fd.h"

/* The jail's limits end a guest long before it could use this much. */
#define TANK (UINT64_C(1) << 62)

/* A killed guest's fuel is known to within this, which is a few milliseconds' worth. */
enum { FUEL_STEP = 10000000 };

/* The guest's, as a native program has; and what host calls may use beyond it. */
#define GUEST_STACK_BYTES (8 * JB_MIB)
#define HOST_STACK_BYTES (2 * JB_MIB)

void jb_engine_start(jb_engine *engine, uint32_t flags)
{
    wasm_config_t *config = wasm_config_new();
    wasmtime_config_consume_fuel_set(config, true);
    wasmtime_config_max_wasm_stack_set(config, GUEST_STACK_BYTES);
    wasmtime_config_async_stack_size_set(config, GUEST_STACK_BYTES + HOST_STACK_BYTES);
    wasmtime_config_wasm_threads_set(config, false);
    wasmtime_config_wasm_simd_set(config, flags & JB_WASM_SIMD);
    wasmtime_config_wasm_relaxed_simd_set(config, flags & JB_WASM_SIMD);
    wasmtime_config_wasm_relaxed_simd_deterministic_set(config, flags & JB_WASM_DETERMINISTIC);
    wasmtime_config_cranelift_nan_canonicalization_set(config, flags & JB_WASM_DETERMINISTIC);
    wasmtime_config_native_unwind_info_set(config, false); /* only debuggers would read it */
    jb_memories_install(engine, config);
    engine->wasmtime = wasm_engine_new_with_config(config);
    engine->store = wasmtime_store_context(wasmtime_store_new(engine->wasmtime, NULL, NULL));
    jb_engine_check(engine, JB_WASM_TRAPPED,
                    wasmtime_context_fuel_async_yield_interval(engine->store, FUEL_STEP), NULL);
    jb_engine_check(engine, JB_WASM_TRAPPED, wasmtime_context_set_fuel(engine->store, TANK), NULL);
}

uint64_t jb_engine_note_fuel(jb_engine *engine, const wasmtime_context_t *store)
{
    uint64_t left = TANK;
    if (!wasmtime_context_get_fuel(store, &left))
        engine->report->fuel = TANK - left;
    return engine->report->fuel;
}

/* The garbage collector pauses a call too, so pauses cannot be counted as steps. The store is only
 * read, while the call is suspended. */
void jb_engine_await(jb_engine *engine, wasmtime_call_future_t *call)
{
    while (!wasmtime_call_future_poll(call)) {
        jb_engine_note_fuel(engine, engine->store);
        jb_tape_pause(engine->tape);
    }
    wasmtime_call_future_delete(call);
    jb_engine_note_fuel(engine, engine->store);
}

/* Not _exit: before a function that never returns, a sanitizer clears the stack that it knows. */
void jb_engine_exit(int status)
{
    syscall(SYS_exit_group, status);
}

void jb_engine_stop(jb_engine *engine, jb_wasm_ending ending, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    vsnprintf(engine->report->text, sizeof engine->report->text, format, values);
    va_end(values);
    engine->report->ending = ending;
    jb_tape_finish(engine->tape);
    jb_engine_exit(JB_WASM_EXIT_STOPPED);
}

/* A message is a chain of causes, a line each, numbered when there are several. */
static const char *last_line(wasm_byte_vec_t *message, char *out, size_t size)
{
    const char *text = message->size ? (const char *)message->data : "";
    size_t end = strnlen(text, message->size);
    while (end && text[end - 1] == '\n')
        end--;
    const char *newline = memrchr(text, '\n', end);
    const char *line = newline ? newline + 1 : text;
    snprintf(out, size, "%.*s", (int)(text + end - line), line);
    wasm_byte_vec_delete(message);
    const char *cause = out + strspn(out, " ");
    size_t digits = strspn(cause, "0123456789");
    return digits && strncmp(cause + digits, ": ", 2) == 0 ? cause + digits + 2 : cause;
}

const char *jb_engine_cause(const wasmtime_error_t *error, char *out, size_t size)
{
    wasm_byte_vec_t message = { 0 };
    wasmtime_error_message(error, &message);
    return last_line(&message, out, size);
}

static void note_place(jb_engine *engine, const wasmtime_error_t *error, const wasm_trap_t *trap)
{
    wasm_frame_vec_t frames = { 0 };
    if (trap)
        wasm_trap_trace(trap, &frames);
    else
        wasmtime_error_wasm_trace(error, &frames);
    enum { SHOWN = 4 };
    char *place = engine->report->place;
    for (size_t i = 0; i < frames.size && i < SHOWN; i++) {
        const wasm_name_t *name = wasmtime_frame_func_name(frames.data[i]);
        size_t used = strlen(place);
        if (name)
            snprintf(place + used, sizeof engine->report->place - used, "%s%.*s",
                     used ? ", called by " : "", (int)jb_min(name->size, 60),
                     (const char *)name->data);
    }
}

void jb_engine_check(jb_engine *engine, jb_wasm_ending ending, const wasmtime_error_t *error,
                     const wasm_trap_t *trap)
{
    if (!error && !trap)
        return;
    static const char prefix[] = "wasm trap: ";
    char line[sizeof engine->report->text];
    wasm_byte_vec_t message = { 0 };
    if (trap)
        wasm_trap_message(trap, &message);
    else
        wasmtime_error_message(error, &message);
    const char *cause = last_line(&message, line, sizeof line);
    cause += strncmp(cause, prefix, sizeof prefix - 1) == 0 ? sizeof prefix - 1 : 0;
    note_place(engine, error, trap);
    jb_engine_stop(engine, ending, "%s", cause);
}

uint8_t *jb_engine_read_module(jb_engine *engine, jb_wasm_ending ending, size_t *len)
{
    JB_AUTO(jb_fd_drop) int fd = open(JB_WASM_MODULE, O_RDONLY | O_CLOEXEC);
    struct stat info = { 0 };
    uint8_t *bytes = fd < 0 || fstat(fd, &info) < 0 ? NULL : malloc((size_t)info.st_size + 1);
    ssize_t got = bytes ? 1 : -1;
    size_t size = (size_t)info.st_size;
    for (*len = 0; got > 0 && *len < size;) {
        got = read(fd, bytes + *len, size - *len);
        *len += got > 0 ? (size_t)got : 0;
    }
    if (got < 0)
        jb_engine_stop(engine, ending, "it cannot be read: %s", strerror(errno));
    return bytes;
}
