/* What the guest's broker has denied the unit or seen it miss, on its way to the monitor. */
#pragma once

#include "agent/voice.h"
#include "broker/broker.h"

typedef struct {
    jb_denials denials;
    jb_misses misses;
    size_t denials_said, misses_said;
} jb_agent_denied;

/* Says what is new. Call it at once, since the host may end the machine at any moment. */
void jb_agent_denied_say(jb_agent_denied *all, jb_voice *voice);
