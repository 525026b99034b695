/* SPDX-License-Identifier: Apache-2.0 */
#include "evidence/record.h"

#include "evidence/catalogue.h"

const char *const origin_names[] = {"measured",   "imported",  "attested",
                                    "calculated", "simulated", NULL};
const char *const run_status_names[] = {"ok", "incomplete", "failed", NULL};
const char *const severity_names[] = {"P1", "P2", "P3", NULL};

void run_mark(struct run *run, enum run_status status, unsigned line,
              const char *reason)
{
    if (status <= run->status)
        return;
    run->status = status;
    run->reason = reason;
    run->reason_line = line;
}

bool run_yields(const struct run *run, const char *pattern)
{
    for (const char *const *own = run->yields; own && *own; own++)
        if (metric_patterns_overlap(*own, pattern))
            return true;
    return false;
}

const char *record_describe(struct arena *arena, const struct record *record)
{
    if (record->kind == VALUE_UNAVAILABLE)
        return arena_printf(arena, "unavailable (%s)", record->text);
    return record->text ? record->text
                        : quantity_format(arena, record->number, record->unit, 7);
}
