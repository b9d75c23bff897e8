#include "engine/wasm/tape.h"

#include "base/number.h"
#include "engine/wasm/calls.h"

/* A byte of memory takes as long to hash as two or three units of fuel to burn, so checkpoints add
 * a few percent at any size. A replay holds a journal to this, so it is part of the format. */
enum { FUEL_FOR_BYTE = 64, LEAST_WORK = 1 << 24 };

bool jb_tape_checkpoint_is_due(const jb_tape *tape)
{
    uint64_t work = tape->engine->report->fuel + tape->call_cost;
    return jb_left(work, tape->work_last_kept) >=
           jb_max(LEAST_WORK, FUEL_FOR_BYTE * tape->engine->memory_bytes);
}

void jb_tape_open(jb_engine *engine)
{
    static jb_tape tape;
    if (!(engine->order.flags & (JB_WASM_RECORD | JB_WASM_REPLAY)))
        return;
    tape.engine = engine;
    (engine->order.flags & JB_WASM_RECORD ? jb_record_open : jb_replay_open)(&tape);
    engine->tape = &tape;
}

uint16_t jb_tape_call(jb_tape *tape, jb_host *host, const jb_host_call *call,
                      const uint64_t *arguments)
{
    jb_journal_entry made = {
        .kind = JB_JOURNAL_CALL,
        .fuel = tape->engine->report->fuel,
        .name = jb_str(call->name),
        .argument_count = strcspn(call->signature, ":"),
    };
    _Static_assert((int)JB_HOST_MAX_ARGUMENTS <= (int)JB_JOURNAL_MAX_ARGUMENTS, "they fit");
    memcpy(made.arguments, arguments, made.argument_count * sizeof *arguments);
    tape->moments++;
    uint16_t result =
        tape->ring ? jb_record_call(tape, host, call, &made) : jb_replay_call(tape, host, &made);
    if (call->serve != jb_call_proc_exit)
        return result;
    jb_tape_finish(tape);
    return jb_host_dispatch(host, call, arguments);
}

void jb_tape_pause(jb_tape *tape)
{
    if (!tape)
        return;
    tape->moments++;
    (tape->ring ? jb_record_moment : jb_replay_pause)(tape);
}

void jb_tape_finish(jb_tape *tape)
{
    if (!tape || tape->finished)
        return;
    tape->finished = true;
    tape->moments++;
    (tape->ring ? jb_record_moment : jb_replay_finish)(tape);
}

bool jb_tape_refuses_growth(jb_tape *tape)
{
    if (!tape)
        return false;
    tape->growths++;
    return !tape->ring && jb_replay_no_growth(tape);
}

void jb_tape_growth_failed(jb_tape *tape)
{
    if (tape && tape->ring) {
        jb_record_no_growth(tape);
    } else if (tape) {
        tape->finished = true; /* with no verdict: the fault is this host's, not the journal's */
        jb_engine_stop(tape->engine, JB_WASM_OUT_OF_MEMORY, "memory");
    }
}
