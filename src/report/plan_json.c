/* SPDX-License-Identifier: Apache-2.0 */
/* All pairs of 4,096 nodes are 8 million entries, so the rounds are written as they are
 * made, from names that jansson has escaped once. */
#include <string.h>

#include "analysis/arithmetic.h"
#include "base/json.h"
#include "contract/cluster.h"
#include "report/plan.h"

static json_t *counts_json(const struct plan_sheet *sheet,
                           const struct pairing_coverage *coverage)
{
    const struct pairing_request *request = pairing_request_of(sheet->pairing);
    struct coverage_counts counts =
        coverage_count((int64_t)request->nodes.count, sheet->gpus_per_node,
                       (int64_t)request->rails.count);
    json_t *json = json_object();
    if (sheet->gpus_per_node) {
        json_put_number(json, "gpus", (double)counts.gpus);
        json_put_number(json, "local_pairs", (double)counts.local_pairs);
    }
    json_put_number(json, "node_pairs", (double)counts.node_pairs);
    json_put_number(json, "pair_rail_cases", (double)counts.pair_rail_cases);
    json_put_number(json, "rounds", (double)pairing_rounds(sheet->pairing));
    json_put_number(json, "cases", (double)coverage->cases);
    json_put_number(json, "ports_without_leaf", (double)coverage->ports_without_leaf);
    return json;
}

static json_t *classes_json(const struct pairing_coverage *coverage)
{
    json_t *classes = json_object();
    for (int i = 0; i < PATH_CLASS_COUNT; i++) {
        json_t *json = json_object();
        json_put_number(json, "covered", (double)coverage->of[i].covered);
        json_put_number(json, "total", (double)coverage->of[i].total);
        json_put_text(json, "does_not_show", path_class_words[i].not_shown);
        json_object_set_new(classes, path_class_words[i].key, json);
    }
    return classes;
}

static void put_list(json_t *json, const char *key, string_list list)
{
    json_object_set_new(json, key, json_text_list(&list));
}

static json_t *time_json(struct arena *arena, const struct plan_sheet *sheet,
                         const struct pairing_coverage *coverage)
{
    struct plan_time time = plan_time(sheet, coverage);
    json_t *json = json_object();
    json_put_number(json, "repeats", (double)sheet->repeats);
    json_put_number(json, "slot_s", (double)sheet->slot_ms / 1000);
    json_put_number(json, "runs", time.runs);
    json_put_number(json, "side_by_side_s", time.side_by_side_s);
    json_put_number(json, "serial_s", time.serial_s);
    put_list(json, "not_included", plan_time_left_out(arena));
    json_t *apart = json_object();
    VEC_EACH(aside, &sheet->asides)
        json_put_number(apart, aside->key, aside->seconds);
    json_object_set_new(json, "apart", apart);
    return json;
}

/* All but the rounds. */
static json_t *head_json(struct arena *arena, const struct plan_sheet *sheet)
{
    const struct pairing *pairing = sheet->pairing;
    const struct pairing_request *request = pairing_request_of(pairing);
    struct pairing_coverage coverage = pairing_coverage(pairing);
    json_t *json = json_object();
    json_put_text(json, "coverage", cluster_coverage_names[request->coverage]);
    json_put_bool(json, "sample", coverage.is_sample);
    json_put_number(json, "seed", (double)request->rotation);
    put_list(json, "nodes", request->nodes);
    put_list(json, "rails", request->rails);
    put_list(json, "summary", pairing_summary(arena, pairing, &coverage));
    put_list(json, "reasons", plan_reasons(arena, pairing, &coverage));
    json_object_set_new(json, "counts", counts_json(sheet, &coverage));
    json_object_set_new(json, "classes", classes_json(&coverage));
    put_list(json, "omissions", pairing_omissions(arena, &coverage));
    put_list(json, "does_not_prove", plan_limits(arena, pairing, &coverage));
    json_object_set_new(json, "time", time_json(arena, sheet, &coverage));
    return json;
}

struct literal {
    const char *text;
    size_t length;
};

static struct literal *escape(struct arena *arena, const string_list *names)
{
    struct literal *literals = ARENA_ARRAY(arena, struct literal, names->count);
    for (size_t i = 0; i < names->count; i++) {
        struct buffer text = {0};
        json_t *value = json_text(names->items[i]);
        json_add_line(&text, value);
        json_decref(value);
        literals[i].length = text.length;
        literals[i].text = buffer_finish(&text, arena);
    }
    return literals;
}

/* With a comma after it. */
static void add_pair(struct buffer *line, struct literal a, struct literal b)
{
    char *at = buffer_reserve(line, a.length + b.length + 4);
    *at++ = '[';
    at = mempcpy(at, a.text, a.length);
    *at++ = ',';
    at = mempcpy(at, b.text, b.length);
    *at++ = ']';
    *at++ = ',';
    buffer_cut(line, (size_t)(at - line->data));
}

/* Each case as its two nodes, or as its two rails. */
static void print_rounds(FILE *out, const struct pairing *pairing, bool as_rails)
{
    const struct pairing_request *request = pairing_request_of(pairing);
    struct arena arena = {0};
    struct buffer line = {0};
    pairing_cases cases = {0};
    const struct literal *names =
        escape(&arena, as_rails ? &request->rails : &request->nodes);
    fprintf(out, ", \"%s\": [", as_rails ? "round_rails" : "rounds");
    for (size_t round = 0; round < pairing_rounds(pairing) && !ferror(out); round++) {
        plan_round(pairing, round, &arena, &cases);
        buffer_puts(&line, round ? ",[" : "[");
        VEC_EACH(path, &cases)
            add_pair(&line, names[as_rails ? path->rail : path->node],
                     names[as_rails ? path->peer_rail : path->peer]);
        buffer_cut(&line, line.length - (cases.count > 0));
        buffer_putc(&line, ']');
        fwrite(line.data, 1, line.length, out);
        buffer_cut(&line, 0);
    }
    fputc(']', out);
    buffer_release(&line);
    arena_release(&arena);
}

void plan_print_json(FILE *out, const struct plan_sheet *sheet)
{
    struct arena arena = {0};
    struct buffer text = {0};
    json_t *head = head_json(&arena, sheet);
    json_add_line(&text, head);
    json_decref(head);
    fwrite(text.data, 1, text.length - 1, out); /* the object stays open */
    print_rounds(out, sheet->pairing, false);
    if (!pairing_rails_alike(sheet->pairing))
        print_rounds(out, sheet->pairing, true);
    fputs("}\n", out);
    buffer_release(&text);
    arena_release(&arena);
}
