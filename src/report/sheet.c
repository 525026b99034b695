/* SPDX-License-Identifier: Apache-2.0 */
/* The criteria sheet. Gates that read alike share a line, so that it fits a page. */

#include <string.h>

#include "analysis/ceiling.h"
#include "base/clock.h"
#include "base/digest.h"
#include "base/text.h"
#include "report/lint.h"
#include "report/page.h"

enum { WIDTH = 100 };

struct bullet {
    const char *lead;
    string_list items;
};

struct sheet {
    struct page page;
    struct arena *arena;
    const struct contract *contract;
    VEC(struct bullet) bullets; /* of the section under way */
};

static bool is_criterion(const struct gate *gate)
{
    return gate->purpose == GATE_JUDGES || gate->purpose == GATE_STATEMENT;
}

static bool is_rdma(const struct gate *gate)
{
    return gate->purpose == GATE_JUDGES && text_starts(gate->metric, "rdma.");
}

/* The first of its stages; STAGE_COUNT for none. */
static int section_of(const struct gate *gate)
{
    return gate->stages ? __builtin_ctz(gate->stages) : STAGE_COUNT;
}

/* A share of the ceiling as the figure that it comes to; no unit if that is not one. */
static struct quantity floor_of(const struct cluster *cluster, const struct gate *gate)
{
    const struct term *op = gate_term(gate, "op"), *ranks = gate_term(gate, "ranks");
    double ceiling = cluster->rate_gbit_s;
    if (gate->of == OF_NOTHING)
        return gate->min;
    if (gate->of == OF_FIGURE && gate->min.unit)
        return (struct quantity){gate->of_figure.number * gate->min.number / 100,
                                 gate->of_figure.unit};
    if (gate->of != OF_CEILING || !gate->min.unit || ceiling <= 0)
        return (struct quantity){0};
    if (!text_starts(gate->metric, "collective."))
        return (struct quantity){ceiling * gate->min.number / 100, unit_find("Gb/s")};
    if (!op || op->values.count != 1 || !ranks || gate_term(gate, "nodes") ||
        (!ranks->all_ranks && ranks->values.count != 1) ||
        ceiling_of_cluster(cluster, op->values.items[0],
                           ranks->all_ranks ? (int64_t)ranks->high
                                            : integer_after(ranks->values.items[0], ""),
                           0, &ceiling))
        return (struct quantity){0};
    return (struct quantity){ceiling * gate->min.number / 100, unit_find("GB/s")};
}

static const char *limit_of(struct arena *arena, const struct cluster *cluster,
                            const struct gate *gate)
{
    struct gate shown = *gate;
    struct quantity floor = floor_of(cluster, gate);
    if (floor.unit && !gate->max.unit) {
        number_parse(number_format(floor.number, gate->of == OF_CEILING ? 4 : 15).text,
                     &floor.number);
        shown.min = floor;
        shown.of = OF_NOTHING;
    }
    const char *text = gate_describe_limit(arena, &shown);
    if (text_starts(text, "at least "))
        text = arena_printf(arena, ">= %s", text + strlen("at least "));
    else if (text_starts(text, "at most "))
        text = arena_printf(arena, "<= %s", text + strlen("at most "));
    else if (text_starts(text, "equal to "))
        text = arena_printf(arena, "= %s", text + strlen("equal to "));
    return gate->repeat_count > 1 ? arena_printf(arena, "%s, in %s", text,
                                                 gate_describe_repeats(arena, gate))
                                  : text;
}

/* The contract's own terms of `where`: those among `keys`, or else all others. */
static const char *terms_of(struct sheet *s, const struct gate *gate,
                            const char *const *keys, bool among)
{
    string_list words = {0};
    VEC_EACH(term, &gate->where) {
        const char *value = term_describe(s->arena, term);
        if (!term->is_default && (text_index(term->key, keys) >= 0) == among)
            VEC_PUSH(s->arena, &words,
                     text_equal(term->key, "op")
                         ? value
                         : arena_printf(s->arena, "%s %s", term->key, value));
    }
    return text_join(s->arena, &words, ", ");
}

static const char *coverage_of(struct sheet *s, const struct gate *gate)
{
    struct buffer text = {0};
    for (int bit = 0; each_names[bit]; bit++)
        if (gate->each & 1U << bit)
            buffer_printf(&text, ", each %s", each_names[bit]);
    if (gate->transport)
        buffer_printf(&text, ", over %s", gate->transport);
    return buffer_finish(&text, s->arena);
}

static void add_item(struct sheet *s, const char *lead, const char *item)
{
    size_t i = 0;
    while (i < s->bullets.count && !text_equal(s->bullets.items[i].lead, lead))
        i++;
    if (i == s->bullets.count)
        VEC_PUSH(s->arena, &s->bullets, (struct bullet){lead});
    string_list items = s->bullets.items[i].items;
    VEC_PUSH(s->arena, &items, item);
    s->bullets.items[i].items = items;
}

static bool wants_none(const struct gate *gate)
{
    return gate->max.unit && gate->max.number == 0 && !gate->min.unit &&
           gate->of == OF_NOTHING;
}

static void add_gate(struct sheet *s, const struct gate *gate)
{
    static const char *const shared[] = {"ranks", "nodes", "size", NULL};
    struct arena *arena = s->arena;
    const char *limit = limit_of(arena, &s->contract->cluster, gate);
    const char *marks = arena_printf(arena, "%s%s", gate->optional ? "?" : "",
                                     gate->critical ? "" : "~");
    if (gate->purpose == GATE_STATEMENT) {
        add_item(s, "Attested", arena_printf(arena, "%s%s", gate->statement, marks));
    } else if (text_starts(gate->metric, "collective.") || is_rdma(gate)) {
        const char *run = terms_of(s, gate, shared, true),
                   *rest = terms_of(s, gate, shared, false);
        add_item(s,
                 arena_printf(arena, "%s%s%s%s", gate->metric, *run ? ", " : "", run,
                              coverage_of(s, gate)),
                 arena_printf(arena, "%s%s %s", *rest ? rest : gate->id, marks, limit));
    } else if (wants_none(gate)) {
        add_item(s, gate->growth ? "No rise" : "None",
                 arena_printf(arena, "%s%s", gate->id, marks));
    } else if (gate->same && !gate_tests_values(gate)) {
        add_item(s, "Alike everywhere", arena_printf(arena, "%s%s", gate->id, marks));
    } else {
        add_item(s, gate->class == CLASS_PERFORMANCE ? "Measured" : "As specified",
                 arena_printf(arena, "%s%s %s", gate->id, marks, limit));
    }
}

static void print_wrapped(struct sheet *s, const char *first, const char *text)
{
    for (const char *lead = first; *text; lead = *first ? "  " : "") {
        size_t room = WIDTH - strlen(lead), length = strlen(text);
        if (length > room) {
            length = room;
            /* A line that began with ">" would be a quotation in Markdown. */
            while (length && (text[length] != ' ' || text[length + 1] == '>'))
                length--;
            length = length ? length : strcspn(text, " ");
        }
        page_line(&s->page, TONE_PLAIN, "%s%.*s", lead, (int)length, text);
        text = text_skip_space(text + length);
    }
}

static void flush_section(struct sheet *s, const char *heading)
{
    /* Markdown needs no blank line before it, and the page has no room for one. */
    if (s->bullets.count && heading)
        page_line(&s->page, TONE_STRONG, "## %s", heading);
    VEC_EACH(bullet, &s->bullets)
        print_wrapped(s, "- ",
                      arena_printf(s->arena, "%s: %s", bullet->lead,
                                   text_join(s->arena, &bullet->items, "; ")));
    s->bullets.count = 0;
}

static void show_offer(struct sheet *s)
{
    const struct cluster *cluster = &s->contract->cluster;
    bool has_rdma = false;
    add_item(s, "GPUs",
             cluster_gpus(cluster)
                 ? arena_printf(s->arena, "%lld x %s, in %zu node%s of %d",
                                (long long)cluster_gpus(cluster),
                                cluster->gpu_model ? cluster->gpu_model : "any model",
                                cluster->nodes.count, text_plural(cluster->nodes.count),
                                cluster->gpus_per_node)
                 : "not stated");
    if (cluster->rails.count && cluster->rate_gbit_s > 0)
        add_item(
            s, "Fabric",
            arena_printf(s->arena, "%zu x %g Gb/s a node, %s", cluster->rails.count,
                         cluster->rate_gbit_s,
                         cluster->fabric_type ? cluster->fabric_type : "of any type"));
    if (cluster->oversubscription)
        add_item(
            s, "Fabric",
            arena_printf(s->arena, "oversubscription %s", cluster->oversubscription));
    VEC_EACH(gate, &s->contract->gates)
        if (is_rdma(gate)) {
            add_gate(s, gate);
            has_rdma = true;
        }
    if (!has_rdma)
        add_item(s, "RDMA", "no measurement is required");
    flush_section(s, "What is offered, and the RDMA that it must show when measured");
}

static void show_terms(struct sheet *s)
{
    const struct contract *contract = s->contract;
    VEC_EACH(setting, &contract->environment)
        add_item(s, "Settings",
                 arena_printf(s->arena, "%s=%s", setting->key, setting->value));
    VEC_EACH(exclusion, &contract->exclusions)
        add_item(s, "Excluded",
                 arena_printf(s->arena, "%s (%s)",
                              exclusion->gate ? exclusion->gate : exclusion->condition,
                              exclusion->reason));
    VEC_EACH(waiver, &contract->waivers)
        add_item(s, "Waived",
                 arena_printf(s->arena, "%s until %s", waiver->gate,
                              date_format(waiver->expires).text));
    if (contract->spares)
        add_item(s, "Spare nodes", arena_printf(s->arena, "%d", contract->spares));
    VEC_EACH(gate, &contract->gates)
        if (is_criterion(gate) && section_of(gate) == STAGE_COUNT)
            add_gate(s, gate);
    flush_section(s, "Other terms");
}

void report_sheet(FILE *out, const struct contract *contract)
{
    struct sheet s = {page_open(out), .contract = contract};
    s.arena = &s.page.arena;
    page_line(&s.page, TONE_STRONG, "# Acceptance criteria: %s", contract->name);
    print_wrapped(
        &s, "",
        arena_printf(
            s.arena,
            "Scope: %s. Contract SHA-256 %.12s; `shakedown explain` gives each gate in "
            "full. A miss or any wrong data rejects, and a missing result holds. "
            "Marks: ? judged only if measured, ~ may be waived.",
            scope_names[contract->scope],
            digest_of(contract->bytes.data, contract->bytes.length).hex));
    show_offer(&s);
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
        VEC_EACH(gate, &contract->gates)
            if (is_criterion(gate) && section_of(gate) == stage && !is_rdma(gate))
                add_gate(&s, gate);
        flush_section(&s,
                      stage_table[stage].phase
                          ? arena_printf(s.arena, "Phase %d: %s",
                                         stage_table[stage].phase, stage_names[stage])
                          : stage_names[stage]);
    }
    show_terms(&s);
    page_close(&s.page);
}

static json_t *criterion_json(struct arena *arena, const struct cluster *cluster,
                              const struct gate *gate)
{
    json_t *json = json_object(), *where = json_object(), *each = json_array();
    struct quantity floor =
        gate->purpose == GATE_JUDGES ? floor_of(cluster, gate) : (struct quantity){0};
    VEC_EACH(term, &gate->where)
        json_put_text(where, term->key, term_describe(arena, term));
    for (int bit = 0; each_names[bit]; bit++)
        if (gate->each & 1U << bit)
            json_array_append_new(each, json_text(each_names[bit]));
    json_put_text(json, "gate", gate->id);
    json_put_text(json, "stage", stage_names[section_of(gate)]);
    json_put_text(json, "metric", gate->metric);
    json_put_text(json, "statement", gate->statement);
    json_object_set_new(json, "where", where);
    json_object_set_new(json, "each", each);
    json_put_text(json, "limit", gate_describe_limit(arena, gate));
    if (floor.unit)
        json_object_set_new(json, "min",
                            json_pack("{s:o, s:o}", "value",
                                      json_quantity(floor.number), "unit",
                                      json_text(floor.unit->name)));
    json_put_text(json, "transport", gate->transport);
    json_put_number(json, "repeats", gate->repeat_count);
    json_put_bool(json, "critical", gate->critical);
    json_put_bool(json, "optional", gate->optional);
    return json;
}

json_t *report_sheet_json(const struct contract *contract)
{
    struct arena arena = {0};
    const struct cluster *cluster = &contract->cluster;
    json_t *json = json_object(), *rdma = json_object(), *conditions = json_array(),
           *criteria = json_array();
    VEC_EACH(gate, &contract->gates) {
        if (is_criterion(gate))
            json_array_append_new(criteria, criterion_json(&arena, cluster, gate));
        if (is_rdma(gate))
            json_array_append_new(conditions, criterion_json(&arena, cluster, gate));
    }
    json_put_text(json, "name", contract->name);
    json_put_text(json, "scope", scope_names[contract->scope]);
    json_put_text(json, "sha256",
                  digest_of(contract->bytes.data, contract->bytes.length).hex);
    json_put_number(json, "gpus", (double)cluster_gpus(cluster));
    json_put_text(json, "gpu_model", cluster->gpu_model);
    json_put_number(json, "nodes", (double)cluster->nodes.count);
    json_put_text(rdma, "fabric", cluster->fabric_type);
    json_put_number(rdma, "ports_per_node", (double)cluster->rails.count);
    json_put_number(rdma, "rate_gbit_s", cluster->rate_gbit_s);
    json_put_text(rdma, "oversubscription", cluster->oversubscription);
    json_object_set_new(rdma, "conditions", conditions);
    json_object_set_new(json, "rdma", rdma);
    json_object_set_new(json, "criteria", criteria);
    arena_release(&arena);
    return json;
}
