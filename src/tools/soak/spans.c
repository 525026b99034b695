/* SPDX-License-Identifier: Apache-2.0 */
#include "tools/soak/spans.h"

#include <math.h>
#include <string.h>

void spans_add(struct arena *arena, span_list *list, struct span span, size_t most)
{
    if (!(span.until_s > span.from_s))
        return;
    size_t after = list->count;
    while (after && list->items[after - 1].from_s > span.until_s)
        after--;
    size_t first = after;
    while (first && list->items[first - 1].until_s >= span.from_s)
        first--;
    if (first == after && list->count >= most) {
        first -= first > 0;
        after = first + 1;
    }
    size_t later = list->count - after;
    if (first == after) {
        VEC_PUSH(arena, list, span);
    } else {
        span.from_s = fmin(span.from_s, list->items[first].from_s);
        span.until_s = fmax(span.until_s, list->items[after - 1].until_s);
    }
    memmove(list->items + first + 1, list->items + after, later * sizeof span);
    list->items[first] = span;
    list->count = first + 1 + later;
}

span_list spans_without(struct arena *arena, const span_list *list,
                        const span_list *holes)
{
    span_list left = {0};
    size_t next = 0;
    VEC_EACH(span, list) {
        double from_s = span->from_s;
        while (next < holes->count && holes->items[next].until_s <= from_s)
            next++;
        for (size_t i = next;
             i < holes->count && holes->items[i].from_s < span->until_s; i++) {
            if (holes->items[i].from_s > from_s)
                VEC_PUSH(arena, &left, (struct span){from_s, holes->items[i].from_s});
            from_s = holes->items[i].until_s;
        }
        if (from_s < span->until_s)
            VEC_PUSH(arena, &left, (struct span){from_s, span->until_s});
    }
    return left;
}

double spans_length(const span_list *list, double from_s)
{
    double length = 0;
    VEC_EACH(span, list)
        length += fmax(0, span->until_s - fmax(span->from_s, from_s));
    return length;
}
