#include "core/pattern.h"

#include "base/append.h"
#include "base/text.h"

/* A byte that is no part of a character counts as one, which no pattern can spell. */
static uint32_t take(jb_bytes *text)
{
    enum { PAST_UNICODE = 0x110000 };
    uint32_t code = text->data[0];
    size_t len = code < 0x80 ? 1 : jb_utf8_decode(*text, &code);
    if (len == 0) {
        code = PAST_UNICODE;
        len = 1;
    }
    *text = jb_bytes_of(text->data + len, text->len - len);
    return code;
}

static bool skip(jb_bytes *text, uint8_t mark)
{
    return text->len && text->data[0] == mark && take(text);
}

static uint32_t take_escaped(jb_bytes *part)
{
    skip(part, '\\');
    return take(part);
}

static bool take_set(jb_bytes *part, uint32_t code)
{
    bool negated = skip(part, '!') || skip(part, '^');
    bool found = false;
    while (!skip(part, ']')) {
        uint32_t low = take_escaped(part);
        bool range = part->data[0] == '-' && part->data[1] != ']' && skip(part, '-');
        uint32_t high = range ? take_escaped(part) : low;
        found |= low <= code && code <= high;
    }
    return found != negated;
}

static bool take_one(jb_bytes *part, uint32_t code)
{
    return skip(part, '?') || (skip(part, '[') ? take_set(part, code) : take_escaped(part) == code);
}

/* After a mismatch only the latest star takes another character: whatever an earlier one could
 * take, this one can. */
static bool name_matches(jb_bytes part, jb_bytes name)
{
    jb_bytes after_star = { 0 };
    jb_bytes starred = { 0 };
    while (name.len) {
        if (skip(&part, '*')) {
            after_star = part;
            starred = name;
        } else if (!part.len || !take_one(&part, take(&name))) {
            if (!starred.len)
                return false;
            take(&starred);
            part = after_star;
            name = starred;
        }
    }
    while (skip(&part, '*'))
        continue;
    return part.len == 0;
}

const jb_pattern *jb_pattern_make(jb_arena *arena, const char *text, bool beneath)
{
    jb_pattern pattern = { .text = text, .end = 1 };
    jb_bytes rest = jb_str(beneath ? jb_arena_format(arena, "%s/**", text) : text);
    size_t count = 0;
    for (jb_bytes part; jb_text_split(&rest, '/', &part);) {
        bool star = jb_bytes_are(part, "**");
        if (star && (pattern.stars & pattern.end >> 1))
            continue;
        JB_APPEND(arena, pattern.parts, count, part);
        if (arena->failed)
            return NULL;
        pattern.stars |= star ? pattern.end : 0;
        pattern.end <<= 1;
    }
    jb_pattern *out = jb_arena_raw(arena, sizeof *out);
    if (out)
        *out = pattern;
    return out;
}

/* "**" may stand for no name. No two are neighbours, so one step past each is enough. */
static jb_pattern_state past_stars(const jb_pattern *pattern, jb_pattern_state state)
{
    return state | (state & pattern->stars) << 1;
}

jb_pattern_state jb_pattern_run(const jb_pattern *pattern, const char *path)
{
    jb_pattern_state state = past_stars(pattern, 1);
    jb_bytes rest = jb_str(path);
    for (jb_bytes name; *path && state && jb_text_split(&rest, '/', &name);) {
        jb_pattern_state next = state & pattern->stars;
        for (state &= ~(pattern->stars | pattern->end); state; state &= state - 1) {
            int part = __builtin_ctzll(state);
            if (name_matches(pattern->parts[part], name))
                next |= UINT64_C(2) << part;
        }
        state = past_stars(pattern, next);
    }
    return state;
}
