/* SPDX-License-Identifier: Apache-2.0 */
#include "tools/timeline.h"

#include <math.h>

#include "base/text.h"
#include "contract/contention.h"
#include "evidence/catalogue.h"

#define LATEST_S 1e11

bool timeline_is_wanted(const struct run *run)
{
    return text_equal(labels_get(run->facts, "experiment"), CONTENTION_EXPERIMENT);
}

bool timeline_has_compute(const struct reading *reading)
{
    const struct labels *known = reading->source->known;
    if (!known || !text_equal(labels_get(known, "experiment"), CONTENTION_EXPERIMENT))
        return false;
    int load = text_index(labels_get(known, "load"), contention_load_names);
    return load >= 0 && contention_load_computes((enum contention_load)load);
}

void timeline_emit(struct reading *reading, struct run *run, const char *metric,
                   double value, const struct labels *labels, struct stretch_of stretch)
{
    if (!(stretch.from > 0 && stretch.until > stretch.from && stretch.until < LATEST_S))
        return;
    struct record record = {pool_intern(reading->pool, metric),
                            VALUE_NUMBER,
                            value,
                            unit_find(metric_find(metric)->unit),
                            .labels = labels ? labels : labels_none(reading->pool),
                            .line = stretch.line,
                            .from_us = llround(stretch.from * 1e6),
                            .until_us = llround(stretch.until * 1e6)};
    if (record.until_us > record.from_us)
        reading_emit(reading, run, &record);
}
