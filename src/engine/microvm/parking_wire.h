/* How the Supervisor has a running guest saved, so that its unit can go on in another jail (§13).
 *
 * Three FIFOs lie beside the exchange, until the monitor has opened them. The Supervisor writes
 * single bytes to the first. The monitor answers on the second, and pours the image into the third.
 */
#pragma once

#include "engine/microvm/order.h"

#define JB_VM_PARK_ASKS ".park-asks"
#define JB_VM_PARK_NEWS ".park-news"
#define JB_VM_PARK_IMAGE ".park-image"

enum { JB_ASK_TO_PARK = 1, JB_ASK_YES, JB_ASK_NO };

typedef enum {
    JB_PARK_SAVED,   /* the image is whole. On yes the monitor ends, and on no the unit goes on */
    JB_PARK_REFUSED, /* the unit goes on, for the reason in `text` */
    JB_PARK_WAKING,  /* a restored unit runs only after a yes */
} jb_park_news_kind;

typedef struct {
    uint32_t kind;
    uint32_t wants_terminal; /* none of the unit's streams is a pipe */
    char text[JB_VM_TEXT_BYTES];
} jb_park_news;
