/* SPDX-License-Identifier: Apache-2.0 */
/* Reads one gate, and refuses one that could not mean what its author meant. */

#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "contract/load.h"
#include "contract/methods.h"

enum { MOST_REPEATS = 100000, LONGEST_ID = 100 };

struct reader {
    struct contract *contract;
    struct arena *arena;
    const struct doc *node;
    struct gate *gate;
    const struct metric_info *info; /* NULL for a pattern or a site's metric */
    bool from_profile;
    struct error *err;
};

#define fail_at(r, key, ...) doc_fail(doc_get((r)->node, key), (r)->err, __VA_ARGS__)

int gate_check_id(const struct doc *node, const char *id, struct error *err)
{
    if (strchr(id, ':') || strlen(id) > LONGEST_ID)
        return doc_fail(
            node, err,
            "an id has at most %d bytes and no colon, which marks built-in gates",
            LONGEST_ID);
    return 0;
}

static int read_metric(struct reader *r, const char **metric)
{
    if (doc_text(r->node, "metric", metric, r->err) < 0)
        return -1;
    const char *name = *metric = text_lower(arena_strdup(r->arena, *metric));
    const char *star = strchr(name, '*');
    if (star && star[1])
        return fail_at(r, "metric", "only the end of a metric can be *");
    r->info = methods_find_metric(r->contract, name);
    struct nearest nearest = {.word = name};
    for (const struct metric_info *info = metric_table; info->name && !r->info; info++)
        if (methods_find_metric(r->contract, info->name))
            nearest_offer(&nearest, info->name);
    /* A site may have metrics of its own, but not ones a slip away from ours. */
    if (r->contract
            ->is_frozen) /* the name may be a site's own that has since become ours */
        r->info = NULL;
    else if (!metric_find(name) && !star && nearest.distance <= 1)
        return fail_at(r, "metric", "unknown metric '%s'; the nearest is '%s'", name,
                       nearest.best);
    if (!strcmp(name, "collective.algbw"))
        VEC_PUSH(r->arena, &r->contract->warnings,
                 arena_printf(
                     r->arena,
                     "%s:%u: algbw falls as ranks are added, whatever the hardware; "
                     "gate on collective.busbw",
                     r->node->file, r->node->line));
    return 0;
}

static int read_quantity(struct reader *r, const char *key, struct quantity *out)
{
    const char *text = NULL;
    if (doc_text(r->node, key, &text, r->err) < 0)
        return -1;
    if (text && quantity_parse(r->arena, text, out, r->err) < 0) {
        error_prepend(r->err, "%s", key);
        return doc_wrap(doc_get(r->node, key), r->err);
    }
    return 0;
}

static int check_unit(struct reader *r, const char *key, struct quantity quantity)
{
    if (!r->info || !quantity.unit)
        return 0;
    if (!r->info->unit)
        return fail_at(
            r, key, "%s is a text, so it takes equals, one_of, matches or same, not %s",
            r->info->name, key);
    const struct unit *unit = unit_find(r->info->unit);
    if (unit_agrees(quantity.unit, unit))
        return 0;
    if (unit_is_percent(quantity.unit))
        return fail_at(r, key,
                       "a percentage needs `of`: a figure, fleet-median, baseline, "
                       "ceiling or gate:ID");
    if (unit_is_bare(quantity.unit))
        return fail_at(r, key, "%s needs a unit, as in %s %s", key,
                       number_format(quantity.number, 15).text, unit->name);
    return fail_at(r, key,
                   "the unit '%s' does not fit %s, which is a %s, in a unit such as %s",
                   quantity.unit->name, r->info->name, unit->dimension, unit->name);
}

static int read_reference(struct reader *r)
{
    static const char *const words[] = {"fleet-median", "baseline", "ceiling", NULL};
    struct gate *gate = r->gate;
    const char *text = NULL;
    if (doc_text(r->node, "of", &text, r->err) < 0)
        return -1;
    if (!text)
        return 0;
    int word = text_index(text, words);
    if (word >= 0) {
        gate->of = (enum reference_kind)(OF_FLEET_MEDIAN + word);
    } else if (text_starts(text, "gate:")) {
        gate->of = OF_GATE;
        gate->of_gate = text_skip_space(text + strlen("gate:"));
    } else if (number_length(text)) {
        gate->of = OF_FIGURE;
        if (read_quantity(r, "of", &gate->of_figure) < 0 ||
            check_unit(r, "of", gate->of_figure) < 0)
            return -1;
        if (gate->of_figure.number <= 0)
            return fail_at(r, "of", "`of` must be above zero");
    } else {
        return fail_at(
            r, "of",
            "`of` is a figure, fleet-median, baseline, ceiling or gate:ID, not '%s'; "
            "the nearest is '%s'",
            text, text_nearest(text, words));
    }
    if (!gate->min.unit && !gate->max.unit)
        return fail_at(r, "of", "`of` needs min, max or within, as in min: 90%%");
    return 0;
}

static int check_bound(struct reader *r, const char *key, struct quantity bound)
{
    if (!bound.unit || r->gate->of == OF_NOTHING || (r->info && !r->info->unit))
        return check_unit(r, key, bound);
    if (!unit_is_percent(bound.unit) || bound.number < 0)
        return fail_at(r, key, "with `of`, %s is a percentage, as in 90%%", key);
    return 0;
}

static int read_bounds(struct reader *r)
{
    struct gate *gate = r->gate;
    struct quantity within = {0};
    if (read_quantity(r, "min", &gate->min) < 0 ||
        read_quantity(r, "max", &gate->max) < 0 ||
        read_quantity(r, "within", &within) < 0 ||
        read_quantity(r, "uncertainty", &gate->uncertainty) < 0)
        return -1;
    if (within.unit) {
        if (gate->min.unit || gate->max.unit || !doc_get(r->node, "of") ||
            !unit_is_percent(within.unit) || within.number < 0 || within.number > 100)
            return fail_at(r, "within",
                           "within is a percentage, with `of` and without min or max");
        gate->min = (struct quantity){100 - within.number, within.unit};
        gate->max = (struct quantity){100 + within.number, within.unit};
    }
    if (read_reference(r) < 0 ||
        check_bound(r, within.unit ? "within" : "min", gate->min) < 0 ||
        check_bound(r, "max", gate->max) < 0)
        return -1;
    if (gate->min.unit && gate->max.unit &&
        (!unit_agrees(gate->min.unit, gate->max.unit) ||
         unit_convert(gate->min.number, gate->min.unit, gate->max.unit) >
             gate->max.number))
        return fail_at(
            r, "max", "min and max need units that agree, and min cannot be above max");
    if (!gate->uncertainty.unit)
        return 0;
    if (gate->uncertainty.number < 0 || (!gate->min.unit && !gate->max.unit))
        return fail_at(r, "uncertainty",
                       "an uncertainty is not negative, and goes with min or max");
    return unit_is_percent(gate->uncertainty.unit)
               ? 0
               : check_unit(r, "uncertainty", gate->uncertainty);
}

static int read_allowed(struct reader *r)
{
    const char *key = doc_get(r->node, "equals") ? "equals" : "one_of", *one = NULL;
    string_list texts = {0};
    if (doc_get(r->node, "equals") && doc_get(r->node, "one_of"))
        return fail_at(r, "one_of", "a gate takes equals or one_of, not both");
    if (doc_text(r->node, "equals", &one, r->err) < 0 ||
        doc_texts(r->arena, r->node, key, &texts, r->err) < 0 ||
        doc_text(r->node, "matches", &r->gate->pattern, r->err) < 0)
        return -1;
    VEC_EACH(text, &texts) {
        gate_allow(r->arena, r->gate, *text);
        const struct expected *expected = VEC_LAST(&r->gate->allowed);
        if (r->info && r->info->unit && !expected->is_number)
            return fail_at(r, key, "%s is a number, and '%s' is not", r->info->name,
                           *text);
        if (r->info && r->info->unit && check_unit(r, key, expected->quantity) < 0)
            return -1;
    }
    return 0;
}

static int read_spread(struct reader *r)
{
    static const char *const keys[] = {"max", "statistic", "across", NULL},
                             *const needed[] = {"max", NULL};
    struct gate *gate = r->gate;
    const struct doc *spread = doc_get(r->node, "spread");
    if (doc_bool(r->node, "same", &gate->same, r->err) < 0 ||
        doc_texts(r->arena, r->node, "by", &gate->by, r->err) < 0)
        return -1;
    if (gate->by.count && !spread && !gate->same)
        return fail_at(r, "by", "`by` goes with spread or same");
    VEC_EACH(label, &gate->by)
        if (contract_label_role(r->contract, *label) != ROLE_PLACE)
            return fail_at(r, "by",
                           "`by` takes places, such as rail, leaf or node, not '%s'",
                           *label);
    if (!spread)
        return 0;
    if (r->info && !r->info->unit)
        return fail_at(r, "spread", "%s is a text, so it takes `same`, not spread",
                       r->info->name);
    int statistic = SPREAD_MEDIAN_DISTANCE, across = ACROSS_ALL;
    gate->has_spread = true;
    if (spread->kind != DOC_MAP)
        return doc_measure(r->arena, r->node, "spread", "%", &gate->spread_percent,
                           r->err);
    if (doc_check_entry(spread, "spread", keys, needed, r->err) < 0 ||
        doc_measure(r->arena, spread, "max", "%", &gate->spread_percent, r->err) < 0 ||
        doc_choice(spread, "statistic", statistic_names, &statistic, r->err) < 0 ||
        doc_choice(spread, "across", across_names, &across, r->err) < 0)
        return -1;
    gate->statistic = (enum spread_statistic)statistic;
    gate->across = (enum spread_across)across;
    return 0;
}

/* "2 of 3" */
static int read_some_rule(struct reader *r, const struct doc *repeats, const char *text)
{
    char *words[3];
    int64_t passes = 0, count = 0;
    if (text_words(arena_strdup(r->arena, text), words, 3) != 3 ||
        !integer_parse(words[0], &passes) || strcasecmp(words[1], "of") != 0 ||
        !integer_parse(words[2], &count) || passes < 1 || passes > count ||
        count > MOST_REPEATS)
        return doc_fail(repeats, r->err, "the rule '%s' should read like \"2 of 3\"",
                        text);
    if (doc_get(repeats, "count") && r->gate->repeat_count != count)
        return doc_fail(repeats, r->err, "count is %d, but the rule is '%s'",
                        r->gate->repeat_count, text);
    r->gate->rule = RULE_SOME;
    r->gate->repeat_passes = (int)passes;
    r->gate->repeat_count = (int)count;
    return 0;
}

static int read_repeats(struct reader *r)
{
    static const char *const keys[] = {"count", "rule", NULL}, *const rules[] = {
                                                                   "every", "median",
                                                                   "mean", NULL};
    const struct doc *repeats = doc_get(r->node, "repeats");
    struct gate *gate = r->gate;
    const char *text = "";
    int rule = RULE_EVERY;
    if (doc_integer(r->node, "retest", 0, MOST_REPEATS, &gate->retests, r->err) < 0)
        return -1;
    if (gate->retests && gate->class != CLASS_PERFORMANCE)
        return fail_at(
            r, "retest",
            "only a performance miss can be retested away, and this gate's class is %s",
            class_names[gate->class]);
    if (repeats && repeats->text && strstr(repeats->text, " of "))
        return doc_fail(repeats, r->err, "write this as repeats: {rule: \"%s\"}",
                        repeats->text);
    if (!repeats || repeats->kind == DOC_SCALAR)
        return doc_integer(r->node, "repeats", 1, MOST_REPEATS, &gate->repeat_count,
                           r->err);
    if (doc_check_map(repeats, "repeats", keys, r->err) < 0 ||
        doc_integer(repeats, "count", 1, MOST_REPEATS, &gate->repeat_count, r->err) <
            0 ||
        doc_text(repeats, "rule", &text, r->err) < 0)
        return -1;
    if (char_is_digit(*text) ? read_some_rule(r, repeats, text) < 0
                             : doc_choice(repeats, "rule", rules, &rule, r->err) < 0)
        return -1;
    gate->rule = char_is_digit(*text) ? RULE_SOME : (enum repeat_rule)rule;
    if (gate->rule != RULE_EVERY && !class_is_waivable(gate->class))
        return doc_fail(repeats, r->err,
                        "every run of a %s gate must pass, so its rule is `every`",
                        class_names[gate->class]);
    if ((gate->rule == RULE_MEDIAN || gate->rule == RULE_MEAN) &&
        (gate->allowed.count || gate->pattern))
        return doc_fail(
            repeats, r->err,
            "a %s goes with min and max, not with equals, one_of or matches", text);
    return 0;
}

static int read_each(struct reader *r)
{
    const struct cluster *cluster = &r->contract->cluster;
    string_list names = {0};
    if (doc_texts(r->arena, r->node, "each", &names, r->err) < 0)
        return -1;
    VEC_EACH(name, &names) {
        int bit = text_index(*name, each_names);
        if (bit < 0)
            return fail_at(
                r, "each",
                "each is node, gpu, port or pair, not '%s'; the nearest is '%s'", *name,
                text_nearest(*name, each_names));
        unsigned each = 1U << bit;
        const char *lacking = cluster->nodes.count == 0 ? "cluster.nodes"
                              : each == EACH_GPU && !cluster->gpus_per_node
                                  ? "cluster.gpus_per_node or a profile"
                              : each == EACH_PORT && !cluster->rails.count
                                  ? "cluster.rails or a profile"
                                  : NULL;
        if (lacking && !r->from_profile)
            return fail_at(
                r, "each",
                "`each: %s` needs %s: what should be there comes from the contract",
                *name, lacking);
        r->gate->each |= lacking ? EACH_NODE : each;
    }
    return 0;
}

/* `enough: rails` is about the fabric's ports, which the contract may have named. */
static int read_enough(struct reader *r)
{
    const struct cluster *cluster = &r->contract->cluster;
    const struct doc *enough = doc_get(r->node, "enough");
    struct gate *gate = r->gate;
    if (!enough)
        return 0;
    if (!gate_tests_values(gate) || gate->same || gate->has_spread ||
        !class_is_waivable(gate->class))
        return fail_at(r, "enough",
                       "`enough` goes with min, max, equals, one_of or matches, and "
                       "never excuses a miss of correctness, isolation or safety");
    if (!text_equal(enough->text, "rails"))
        return doc_integer(r->node, "enough", 1, MOST_REPEATS, &gate->enough, r->err);
    if (!cluster->rails.count)
        return fail_at(r, "enough", "`enough: rails` needs cluster.rails");
    gate->enough = (int)cluster->rails.count;
    gate->of_rails = true;
    if ((gate->each & EACH_GPU) && gate->enough > cluster->gpus_per_node)
        gate->enough = cluster->gpus_per_node;
    if (cluster->nic_devices.count && text_starts(gate->metric, "port.") &&
        !gate_term(gate, "device"))
        VEC_PUSH(r->arena, &gate->where,
                 (struct term){
                     .key = "device", .values = cluster->nic_devices, .any = true});
    return 0;
}

static int read_growth(struct reader *r)
{
    struct gate *gate = r->gate;
    if (doc_bool(r->node, "growth", &gate->growth, r->err) < 0)
        return -1;
    if (gate->growth &&
        (!gate->max.unit || gate->repeat_count > 1 || gate->same || gate->enough))
        return fail_at(r, "growth",
                       "`growth` goes with max, and not with repeats, same or enough");
    return 0;
}

static int read_except(struct reader *r)
{
    struct gate *gate = r->gate;
    if (doc_texts(r->arena, r->node, "except", &gate->except, r->err) < 0)
        return -1;
    if (gate->except.count && !gate_is_drift(gate) && !strchr(gate->metric, '*'))
        return fail_at(
            r, "except",
            "`except` goes with a metric that ends in *, or with " GATE_DRIFT_METRIC);
    if (gate_is_drift(gate) && (gate_tests_values(gate) || gate->has_spread ||
                                gate->by.count || gate->repeat_count > 1))
        return fail_at(r, "metric",
                       "the metric " GATE_DRIFT_METRIC
                       " takes `same: true`, and no other limit, `by` or `repeats`");
    return 0;
}

static int read_audience(struct reader *r)
{
    static const char *const workloads[] = {"training", "inference", "sharded", NULL};
    int workload = 0;
    if (doc_text(r->node, "for", &r->gate->workload, r->err) < 0)
        return -1;
    if (!r->gate->workload || methods_have_trait(r->contract, r->gate->workload) >= 0)
        return 0;
    int result = doc_choice(r->node, "for", workloads, &workload, r->err);
    r->gate->workload = workloads[workload];
    return result;
}

static int read_standing(struct reader *r)
{
    struct gate *gate = r->gate;
    int class = (int)gate->class, transport = -1, stage = -1;
    if (doc_choice(r->node, "class", class_names, &class, r->err) < 0 ||
        doc_choice(r->node, "transport", transport_names, &transport, r->err) < 0 ||
        doc_choice(r->node, "stage", stage_names, &stage, r->err) < 0 ||
        read_audience(r) < 0 ||
        doc_bool(r->node, "critical", &gate->critical, r->err) < 0 ||
        doc_bool(r->node, "attestable", &gate->attestable, r->err) < 0 ||
        doc_bool(r->node, "optional", &gate->optional, r->err) < 0 ||
        doc_text(r->node, "owner", &gate->owner, r->err) < 0 ||
        doc_text(r->node, "source", &gate->source, r->err) < 0)
        return -1;
    if (r->contract->is_frozen && !class_is_waivable(gate->class) &&
        class_is_waivable((enum gate_class) class))
        class = (int)gate->class;
    if (!class_is_waivable(gate->class) && class_is_waivable((enum gate_class) class))
        return fail_at(r, "class",
                       "%s is a matter of %s, and cannot be given a weaker class",
                       gate->metric, class_names[gate->class]);
    bool correctness = gate->class == CLASS_CORRECTNESS || class == CLASS_CORRECTNESS;
    gate->class = (enum gate_class) class;
    gate->transport = transport < 0 ? NULL : transport_names[transport];

    gate->stages = stage < 0 ? gate->stages : STAGE_BIT(stage);
    if (gate->attestable && correctness)
        return fail_at(r, "attestable", "correctness is measured, never attested");
    if (!gate->critical && !class_is_waivable(gate->class)) {
        gate->critical = true;
        VEC_PUSH(r->arena, &r->contract->warnings,
                 arena_printf(
                     r->arena, "%s:%u: %s cannot be waived, so gate %s stays critical",
                     r->node->file, r->node->line, class_names[gate->class], gate->id));
    }
    return 0;
}

int gate_read(struct contract *contract, const struct doc *node, const char *profile,
              struct gate *gate, struct error *err)
{
    static const char *const keys[] = {
        "id",     "metric",       "where",   "each",   "min",      "max",    "within",
        "of",     "uncertainty",  "equals",  "one_of", "matches",  "same",   "spread",
        "by",     "transport",    "repeats", "retest", "critical", "class",  "stage",
        "for",    "attestable",   "owner",   "source", "enough",   "except", "optional",
        "growth", "cluster_size", NULL};
    static const char *const needed[] = {"id", "metric", NULL};
    struct reader r = {contract, &contract->arena, node, gate,
                       NULL,     profile != NULL,  err};
    const char *id = "", *metric = "";
    if (doc_check_entry(node, "a gate", keys, needed, err) < 0 ||
        doc_text(node, "id", &id, err) < 0 ||
        gate_check_id(doc_get(node, "id"), id, err) < 0 || read_metric(&r, &metric) < 0)
        return -1;
    *gate =
        gate_new(id, metric,
                 profile ? arena_printf(r.arena, "profile %s", profile) : "contract");
    /* The judge still lets nothing waive a miss of a strict metric. */
    if (!methods_find_metric(contract, metric))
        gate->class = CLASS_PERFORMANCE;
    gate->file = node->file;
    gate->line = node->line;
    if (where_read(contract, doc_get(node, "where"), &gate->where, err) < 0 ||
        read_standing(&r) < 0 || read_each(&r) < 0 || read_bounds(&r) < 0 ||
        read_allowed(&r) < 0 || read_spread(&r) < 0 || read_repeats(&r) < 0 ||
        read_enough(&r) < 0 || read_growth(&r) < 0 || read_except(&r) < 0)
        return -1;
    gate_add_defaults(r.arena, gate);
    methods_add_defaults(contract, gate);
    return 0;
}
