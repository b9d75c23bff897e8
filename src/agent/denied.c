#include "agent/denied.h"

#include "base/buffer.h"
#include "engine/microvm/order.h"

static void say_denials(jb_agent_denied *all, jb_voice *voice)
{
    for (; all->denials_said < all->denials.count; all->denials_said++) {
        const jb_denial *denial = &all->denials.items[all->denials_said];
        const char *texts[] = { denial->target, denial->id, denial->allow_with, denial->value };
        jb_buffer body = jb_buffer_in(all->denials.arena);
        for (size_t i = 0; i < JB_COUNT(texts); i++) {
            jb_buffer_add_text(&body, texts[i] ? texts[i] : "");
            jb_buffer_add_byte(&body, 0);
        }
        if (body.len <= JB_VM_MESSAGE_MAX_BYTES)
            jb_voice_say(voice, JB_SAY_DENIAL, jb_buffer_bytes(&body));
    }
}

/* Only here is a path seen whole: the host hears of it up to the first name that is missing. */
static void say_misses(jb_agent_denied *all, jb_voice *voice)
{
    for (; all->misses_said < all->misses.count; all->misses_said++) {
        const jb_miss *miss = &all->misses.items[all->misses_said];
        struct {
            jb_guest_miss head;
            char path[JB_VM_MESSAGE_MAX_BYTES - sizeof(jb_guest_miss)];
        } said = { .head = { (uint8_t)miss->kind, (uint8_t)miss->modes, miss->of_link,
                             miss->private, miss->shown } };
        size_t len = strnlen(miss->path, sizeof said.path);
        memcpy(said.path, miss->path, len);
        jb_voice_say(voice, JB_SAY_MISS, jb_bytes_of(&said, sizeof said.head + len));
    }
    if (all->misses.overflowed && all->misses_said == all->misses.count) {
        jb_voice_say(voice, JB_SAY_MISS, (jb_bytes){ 0 });
        all->misses_said++;
    }
}

void jb_agent_denied_say(jb_agent_denied *all, jb_voice *voice)
{
    say_denials(all, voice);
    say_misses(all, voice);
}
