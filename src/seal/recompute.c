/* SPDX-License-Identifier: Apache-2.0 */
#include "seal/recompute.h"

#include <string.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "report/model.h"
#include "report/report.h"
#include "seal/summaries.h"

const char *const agreement_names[] = {"not-made", "agrees", "contradicted",
                                       "unconfirmed"};
const char *const page_state_names[] = {"not-checked", "identical", "same-verdict",
                                        "differs"};

enum { PAGE_LIMIT = 1 << 30 };

static int read_seal(struct arena *arena, const json_t *seal, int64_t *date,
                     struct recomputation *result, struct error *err)
{
    const json_t *release = json_object_get(seal, "shakedown");
    int64_t version = json_get_integer(seal, "version", 0);
    if (version > SEAL_VERSION)
        return error_set(err, "%s has version %lld, and this release reads up to %d",
                         SEAL_FILE, (long long)version, SEAL_VERSION);
    result->verdict =
        json_copy_text(arena, json_object_get(seal, "judgement"), "verdict");
    result->date = json_copy_text(arena, seal, "date");
    result->time = json_copy_text(arena, seal, "time");
    result->version = json_copy_text(arena, release, "version");
    result->revision = json_copy_text(arena, release, "revision");
    result->is_our_release = release_is_ours(release);
    if (version >= 1 && result->verdict &&
        text_index(result->verdict, decision_names) >= 0 && result->date &&
        date_parse(result->date, date) && result->time && result->version &&
        result->revision)
        return 0;
    *result = (struct recomputation){0};
    return error_set(err, "%s is missing or malformed", SEAL_FILE);
}

/* Every release starts its title with the verdict, and its one heading too, after an
 * icon. */
static bool page_states(struct buffer *page, const char *verdict)
{
    const char *title = text_after(buffer_text(page), "<title>"),
               *heading = text_after(buffer_text(page), "<h1"),
               *word = heading ? strstr(heading, "</h1>") : NULL;
    if (!title || !word || strstr(heading, "<h1"))
        return false;
    while (word > heading && word[-1] != '>')
        word--;
    return !strncasecmp(title, verdict, strlen(verdict)) &&
           !strncasecmp(word, verdict, strlen(verdict));
}

static void check_page(struct package *package, const struct judgement *judgement,
                       struct recomputation *result)
{
    struct buffer stored = {0}, drawn = {0};
    struct error ignored;
    seal_draw_page(judgement, &drawn);
    bool is_read = file_read(path_join(&package->arena, package->folder, REPORT_FILE),
                             PAGE_LIMIT, &stored, &ignored) == 0;
    if (is_read && stored.length == drawn.length &&
        !memcmp(stored.data, drawn.data, drawn.length))
        result->page = PAGE_IDENTICAL;
    else if (is_read && !result->is_our_release &&
             page_states(&stored, result->verdict))
        result->page = PAGE_SAME_VERDICT;
    else
        result->page = PAGE_DIFFERS;
    if (result->page == PAGE_DIFFERS)
        VEC_PUSH(&package->arena, &result->false_files,
                 !is_read ? REPORT_FILE " cannot be read"
                 : result->is_our_release
                     ? REPORT_FILE " is not the page that this evidence gives"
                     : REPORT_FILE " does not state the sealed verdict");
    buffer_release(&stored);
    buffer_release(&drawn);
}

static void list_waivers(struct arena *arena, const struct verdict *verdict,
                         int64_t today, struct recomputation *result)
{
    VEC_EACH(gate, &verdict->gates)
        VEC_EACH(waiver, &(*gate)->waivers) {
            struct used_waiver used = {arena_strdup(arena, (*gate)->gate->id),
                                       arena_strdup(arena, (*waiver)->owner),
                                       (*waiver)->expires};
            VEC_PUSH(arena, &result->waivers, used);
            if (used.expires < today)
                VEC_PUSH(arena, &result->lapsed, used);
        }
}

static const char *copy_of(struct arena *arena, const char *text)
{
    return text ? arena_strdup(arena, text) : NULL;
}

static void list_amendments(struct arena *arena, const struct verdict *verdict,
                            struct recomputation *result)
{
    VEC_EACH(amendment, &verdict->amendments) {
        struct amendment kept = {copy_of(arena, amendment->time),
                                 copy_of(arena, amendment->by),
                                 copy_of(arena, amendment->reason)};
        VEC_EACH(change, &amendment->changes)
            VEC_PUSH(arena, &kept.changes, arena_strdup(arena, *change));
        VEC_PUSH(arena, &result->amendments, kept);
    }
}

static void compare(struct package *package, const json_t *seal,
                    const struct judgement *judgement, struct recomputation *result)
{
    struct arena *arena = &package->arena;
    const struct verdict *verdict = judgement->verdict;
    result->decision = result->decision_today = verdict->decision;
    result->name =
        arena_strdup(arena, verdict->contract->name ? verdict->contract->name : "");
    result->scope = scope_names[verdict->contract->scope];
    list_amendments(arena, verdict, result);
    result->simulated = verdict->simulated;
    result->damage = judgement->damage ? arena_strdup(arena, judgement->damage) : NULL;
    json_t *recomputed = report_json(verdict);
    verdicts_compare(arena, json_object_get(seal, "judgement"), recomputed,
                     result->is_our_release ? COMPARE_ALL : COMPARE_FIGURES,
                     &result->disagreements);
    json_decref(recomputed);
    check_page(package, judgement, result);
    summaries_check(arena, judgement, &result->false_files, &result->doubts);
    if (result->false_files.count ||
        (result->disagreements.count && result->is_our_release))
        result->agreement = AGREEMENT_CONTRADICTED;
    else if (result->disagreements.count)
        result->agreement = AGREEMENT_UNCONFIRMED;
    else
        result->agreement = AGREEMENT_AGREES;
}

void recompute(struct package *package, int64_t today, struct recomputation *result)
{
    struct judge_request request = {.name = SEALED_FOLDER_NAME};
    struct judgement judgement = {0};
    struct error err;
    *result = (struct recomputation){0};
    json_t *seal =
        json_load_file(path_join(&package->arena, package->folder, SEAL_FILE),
                       JSON_REJECT_DUPLICATES, NULL);
    if (read_seal(&package->arena, seal, &request.date, result, &err) < 0 ||
        judge_package(&judgement, &request, package, &err) < 0) {
        result->cause = arena_strdup(&package->arena, err.text);
    } else {
        compare(package, seal, &judgement, result);
        list_waivers(&package->arena, judgement.verdict, today, result);
    }
    json_decref(seal);
    judgement_release(&judgement);
    request.date = today;
    if (result->lapsed.count && judge_package(&judgement, &request, package, &err) == 0)
        result->decision_today = judgement.verdict->decision;
    judgement_release(&judgement);
}
