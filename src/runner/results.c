/* SPDX-License-Identifier: Apache-2.0 */
#include "runner/results.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "judge/inference_search.h"
#include "judge/judgement.h"

/* A stream's runs come whole each time, as a new piece may change any of them. */
static void read_streams(struct past_results *past, const struct sink *sink)
{
    const struct campaign *campaign = past->campaign;
    struct gather_request request = {past->campaign, &past->pool};
    struct error ignored;
    bool has_news = false;
    for (; past->pieces_read < campaign->pieces.count; past->pieces_read++)
        has_news |= text_equal(
            campaign->pieces.items[past->pieces_read].attempt->stage_run->stage,
            past->stage);
    if (has_news)
        recall_streams_read(past->recall, &request, sink, &ignored);
}

/* Output that cannot be read is left out here; the judge reports it. */
static void read_unread(struct stage_results *results, const struct sink *sink)
{
    struct past_results *past = (struct past_results *)results;
    struct error ignored;
    VEC_EACH(name, &past->unread) {
        const struct attempt *attempt = map_get(past->finished, *name);
        if (attempt)
            VEC_EACH(output, &attempt->outputs)
                recall_output_read(past->recall, &past->pool, past->campaign, attempt,
                                   output, sink, &ignored);
    }
    past->unread.count = 0;
    read_streams(past, sink);
}

static struct stage_miss keep_miss(struct pool *pool, const struct gate *gate,
                                   const struct observation *failure)
{
    const struct labels *labels = labels_none(pool);
    VEC_EACH(label, failure->labels)
        labels = labels_with(pool, labels, label->key, label->value);
    return (struct stage_miss){pool_intern(pool, gate->id),
                               pool_intern(pool, failure->metric), labels,
                               failure->limit.is_number ? failure->limit.number : NAN};
}

/* A folder that cannot be judged shows nothing; the judgement after the stage says why.
 */
static bool judge_stage(const struct past_results *past, enum stage stage,
                        struct judgement *judgement)
{
    struct judge_request request = {.date = date_today(),
                                    .written = past->campaign,
                                    .recall = past->recall,
                                    .only_stages =
                                        STAGE_BIT(stage) | stage_table[stage].rests_on};
    struct error ignored;
    return judge_folder(judgement, &request, past->campaign->folder, &ignored) == 0;
}

static void find_search(struct stage_results *results, struct search *search)
{
    struct past_results *past = (struct past_results *)results;
    struct judgement judgement;
    if (judge_stage(past, STAGE_INFERENCE, &judgement))
        *search = inference_search_since(
            judgement.judge, past->campaign->command_sequence, &past->pool.arena);
    judgement_release(&judgement);
}

static stage_misses find_misses(struct stage_results *results, enum stage stage)
{
    struct past_results *past = (struct past_results *)results;
    struct judgement judgement;
    stage_misses misses = {0};
    bool is_judged = judge_stage(past, stage, &judgement);
    for (size_t i = 0; is_judged && i < judgement.verdict->gates.count; i++) {
        const struct gate_result *result = judgement.verdict->gates.items[i];
        VEC_EACH(failure, &result->failures)
            if ((result->gate->stages & STAGE_BIT(stage)) &&
                !result->gate->has_spread &&
                (failure->limit.is_number ||
                 text_equal(failure->value.text, "socket")) &&
                !failure->waiver && failure->metric && metric_find(failure->metric))
                VEC_PUSH(&past->pool.arena, &misses,
                         keep_miss(&past->pool, result->gate, failure));
    }
    judgement_release(&judgement);
    return misses;
}

/* Of a pair, only a node that was looked at is suspected, and only if the other was
 * not.
 */
static void add_rejected(struct arena *arena, const struct gate_result *result,
                         enum stage stage, const string_list *looked_at,
                         string_list *unfit)
{
    stage_set of_health = STAGE_BIT(STAGE_NODE) | STAGE_BIT(STAGE_INTRANODE);
    if (result->effect != DECISION_REJECT)
        return;
    VEC_EACH(failure, &result->failures) {
        string_list hosts = observation_hosts(arena, failure), suspects = {0};
        bool is_of_subset =
            failure->file && text_starts(failure->file, stage_names[stage]);
        VEC_EACH(node, looked_at)
            if (list_has(&hosts, *node))
                VEC_PUSH(arena, &suspects, *node);
        if (suspects.count == 1 && result->gate->stages != STAGE_BIT(stage) &&
            (is_of_subset || (hosts.count == 1 && (result->gate->stages & of_health))))
            list_append(arena, unfit, &suspects);
    }
}

static string_list find_unfit(struct stage_results *results, enum stage stage,
                              const string_list *looked_at)
{
    struct past_results *past = (struct past_results *)results;
    struct arena *arena = &past->pool.arena;
    struct judge_request request = {
        .date = date_today(), .written = past->campaign, .recall = past->recall};
    struct judgement judgement;
    struct error ignored;
    string_list unfit = {0};
    VEC_EACH(note, &past->campaign->notes)
        VEC_EACH(node, &note->nodes)
            if (campaign_left_out(past->campaign, *node))
                VEC_PUSH(arena, &unfit, *node);
    if (judge_folder(&judgement, &request, past->campaign->folder, &ignored) == 0)
        VEC_EACH(result, &judgement.verdict->gates)
            add_rejected(arena, *result, stage, looked_at, &unfit);
    judgement_release(&judgement);
    list_sort_unique(&unfit);
    return unfit;
}

void results_open(struct past_results *past, struct campaign *campaign,
                  struct recall *recall, const struct map *finished)
{
    *past = (struct past_results){{read_unread, find_misses, find_unfit, find_search},
                                  campaign,
                                  recall,
                                  .finished = finished};
}

void results_expect(struct past_results *past, const task_list *tasks)
{
    VEC_EACH(task, tasks)
        VEC_PUSH(&past->pool.arena, &past->unread,
                 arena_strdup(&past->pool.arena, task->name));
}

void results_close(struct past_results *past)
{
    pool_release(&past->pool);
}
