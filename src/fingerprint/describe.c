/* SPDX-License-Identifier: Apache-2.0 */
/* One change, in words and as JSON. */

#include <math.h>

#include "base/text.h"
#include "fingerprint/compare.h"

const char *const shift_kind_names[] = {"new",      "gone",    "replaced",   "moved",
                                        "recabled", "version", "setting",    "counter",
                                        "figure",   "fleet",   "unmeasured", NULL};

static const char *value_text(struct arena *arena, const struct trait *trait)
{
    const struct metric_info *info = metric_find(trait->metric);
    if (trait->text || !info || !info->unit)
        return trait->text ? trait->text : "unknown";
    const char *unit =
        text_equal(info->unit, "count") || text_equal(info->unit, "ratio") ? ""
                                                                           : info->unit;
    return arena_printf(
        arena, "%s%s%s",
        number_format(trait->value, trait->kind == TRAIT_FIGURE ? 4 : 9).text,
        *unit && *unit != '%' ? " " : "", unit);
}

static const char *identity_text(struct arena *arena, const struct trait *trait)
{
    return trait->kind == TRAIT_IDENTITY && trait->text
               ? arena_printf(arena, " (%s %s)", trait->metric, trait->text)
               : "";
}

static const char *subject_of(struct arena *arena, const struct trait *trait)
{
    return trait->conditions->count
               ? arena_printf(arena, "%s (%s)", trait->metric,
                              labels_describe(arena, trait->conditions))
               : trait->metric;
}

static const char *values_text(struct arena *arena, const struct shift *shift)
{
    const struct trait *before = shift->before, *after = shift->after;
    struct buffer out = {0};
    if (!before || !after)
        return shift_kind_names[shift->kind];
    buffer_printf(&out, "%s was %s and is %s", subject_of(arena, before),
                  value_text(arena, before), value_text(arena, after));
    if (before->kind == TRAIT_FIGURE && before->value != 0)
        buffer_printf(&out, ", %+.1f%%",
                      100 * (after->value - before->value) / fabs(before->value));
    if (shift->kind == SHIFT_FLEET)
        buffer_printf(&out, ", at the median of %u places", before->runs);
    if (shift->kind == SHIFT_FIGURE && shift->cause)
        buffer_printf(&out, "; %s", shift->cause);
    if (after->with)
        buffer_printf(&out, "; tried only with %s, which may be the cause",
                      after->with);
    return buffer_finish(&out, arena);
}

static const char *event_text(struct arena *arena, const struct shift *shift,
                              const struct trait *trait)
{
    switch (shift->kind) {
    case SHIFT_NEW:
    case SHIFT_GONE:
        return arena_printf(arena, "%s%s", shift_kind_names[shift->kind],
                            identity_text(arena, trait));
    case SHIFT_MOVED:
        return arena_printf(arena, "moved here from %s%s", shift->cause,
                            identity_text(arena, trait));
    case SHIFT_REPLACED:
        return arena_printf(arena, "replaced: %s", values_text(arena, shift));
    case SHIFT_UNMEASURED:
        return arena_printf(arena, "%s was not measured%s%s", subject_of(arena, trait),
                            shift->cause ? " with the same " : "",
                            shift->cause ? shift->cause : "");
    default:
        return values_text(arena, shift);
    }
}

const char *shift_describe(struct arena *arena, const struct shift *shift)
{
    const struct trait *trait = shift->after ? shift->after : shift->before;
    if (!trait)
        return arena_printf(arena, "the node is %s",
                            shift->cause ? shift->cause
                                         : shift_kind_names[shift->kind]);
    const char *event = event_text(arena, shift, trait);
    return trait->part->count ? arena_printf(arena, "%s: %s",
                                             labels_describe(arena, trait->part), event)
                              : event;
}

static void put_value(json_t *json, const char *key, const struct trait *trait)
{
    if (trait)
        json_object_set_new(json, key,
                            trait->text ? json_text(trait->text)
                                        : json_quantity(trait->value));
}

json_t *shift_json(const struct shift *shift)
{
    struct arena scratch = {0};
    const struct trait *trait = shift->after ? shift->after : shift->before;
    const struct metric_info *info = trait ? metric_find(trait->metric) : NULL;
    string_list stale = stages_list(&scratch, shift->stale);
    json_t *json = json_object();
    json_put_text(json, "kind", shift_kind_names[shift->kind]);
    json_put_text(json, "node", shift->node);
    json_put_bool(json, "worse", shift->is_worse);
    if (trait) {
        json_put_text(json, "metric", trait->metric);
        json_put_text(json, "unit", info ? info->unit : NULL);
        json_object_set_new(json, "part", labels_json(trait->part));
        json_object_set_new(json, "conditions", labels_json(trait->conditions));
        json_put_text(json, "with", trait->with);
    }
    put_value(json, "before", shift->before);
    put_value(json, "after", shift->after);
    if (shift->kind == SHIFT_MOVED)
        json_put_text(json, "from", shift->cause);
    json_object_set_new(json, "stale", json_text_list(&stale));
    json_put_text(json, "text", shift_describe(&scratch, shift));
    arena_release(&scratch);
    return json;
}
