/* SPDX-License-Identifier: Apache-2.0 */
/* Takes the fingerprint of an evidence folder, with its verdict and its seal. */

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "fingerprint/traits.h"
#include "judge/judgement.h"
#include "seal/integrity.h"

enum { GATES_NAMED = 5 };

static const char *keep(struct fingerprint *print, const char *text)
{
    return text ? pool_intern(&print->pool, text) : NULL;
}

static void note_damage(struct fingerprint *print, const char *cause)
{
    if (!print->source.is_damaged)
        print->source.unaccepted =
            arena_printf(&print->pool.arena, "it is damaged: %s", cause);
    print->source.is_damaged = true;
}

static int read_seal(struct fingerprint *print, struct package *package,
                     struct error *err)
{
    struct arena *arena = &print->pool.arena;
    struct integrity integrity = {0};
    if (!package_is_sealed(package->folder))
        return 0;
    int result = integrity_check(package, NULL, &integrity, err);
    if (result == 0 && integrity.flaws.count) {
        const struct flaw *flaw = integrity.flaws.items;
        note_damage(print, arena_printf(arena, "%s%s%s", flaw->path ? flaw->path : "",
                                        flaw->path ? ": " : "", flaw->text));
        if (!integrity.is_safe_to_read)
            result = error_set(err, "cannot read %s: %s", package->name,
                               print->source.unaccepted);
    }
    VEC_EACH(signer, &integrity.signers)
        if (signer->key)
            VEC_PUSH(arena, &print->source.signers,
                     arena_printf(arena, "%s (%s)", signer->name, signer->key));
    integrity_release(&integrity);
    return result;
}

static string_list failing_nodes(struct fingerprint *print,
                                 const struct gate_result *result)
{
    struct arena scratch = {0};
    struct map seen = {0};
    string_list nodes = {0};
    VEC_EACH(failure, &result->failures) {
        string_list hosts = observation_hosts(&scratch, failure);
        VEC_EACH(host, &hosts)
            if (map_mark(&scratch, &seen, *host, strlen(*host)))
                VEC_PUSH(&print->pool.arena, &nodes, keep(print, *host));
    }
    arena_release(&scratch);
    return nodes;
}

static void take_gates(struct fingerprint *print, const struct verdict *verdict)
{
    struct arena *arena = &print->pool.arena;
    VEC_EACH(entry, &verdict->gates) {
        const struct gate_result *result = *entry;
        const struct gate *gate = result->gate;
        VEC_PUSH(arena, &print->gates,
                 (struct print_gate){keep(print, gate->id), keep(print, gate->metric),
                                     result->state, result->effect,
                                     failing_nodes(print, result)});
        if (result->judged && stages_single(gate->stages) >= 0)
            print->source.stages |= gate->stages;
        VEC_EACH(waiver, &result->waivers)
            VEC_PUSH(arena, &print->source.waivers,
                     arena_printf(arena, "%s, by %s until %s", gate->id,
                                  (*waiver)->owner,
                                  date_format((*waiver)->expires).text));
        if (result->state == STATE_WAIVED && !result->waivers.count)
            VEC_PUSH(arena, &print->source.waivers,
                     arena_printf(arena, "%s, on a statement", gate->id));
    }
}

static void take_findings(struct fingerprint *print, const struct verdict *verdict)
{
    struct arena *arena = &print->pool.arena;
    VEC_EACH(finding, &verdict->findings) {
        const char *file = finding->file ? finding->file : "";
        int stage =
            text_index(arena_strndup(arena, file, strcspn(file, "/")), stage_names);
        VEC_PUSH(arena, &print->findings,
                 (struct print_finding){finding->severity, keep(print, finding->text),
                                        keep(print, finding->part),
                                        stage < 0 ? NULL : stage_names[stage]});
    }
}

static const char *why_unaccepted(struct fingerprint *print)
{
    struct arena *arena = &print->pool.arena;
    string_list ids = {0};
    size_t count = 0;
    VEC_EACH(gate, &print->gates)
        if (gate->effect == print->source.decision && count++ < GATES_NAMED)
            VEC_PUSH(arena, &ids, gate->id);
    if (count > GATES_NAMED)
        VEC_PUSH(arena, &ids, arena_printf(arena, "and %zu more", count - GATES_NAMED));
    return arena_printf(arena, "its verdict is %s (%s)",
                        decision_names[print->source.decision],
                        count ? text_join(arena, &ids, ", ") : "no gate is met");
}

static void take_source(struct fingerprint *print, const struct judgement *judgement)
{
    const struct verdict *verdict = judgement->verdict;
    struct print_source *source = &print->source;
    source->name = keep(print, verdict->contract->name);
    source->class = keep(print, verdict->contract->cluster.class);
    source->contract_sha256 = keep(print, verdict->contract_sha256);
    source->journal_sha256 = keep(print, judgement->campaign.journal.last.hex);
    source->date = keep(print, date_format(verdict->date).text);
    source->decision = verdict->decision;
    source->simulated = verdict->simulated;
    pair_list terms = contract_terms(&print->pool.arena, verdict->contract);
    VEC_EACH(term, &terms)
        VEC_PUSH(&print->pool.arena, &print->terms,
                 (struct pair){keep(print, term->key), keep(print, term->value)});
    take_gates(print, verdict);
    take_findings(print, verdict);
    if (judgement->damage)
        note_damage(print, judgement->damage);
    if (!source->unaccepted && verdict->decision >= DECISION_HOLD)
        source->unaccepted = why_unaccepted(print);
}

int fingerprint_package(struct fingerprint *print, struct package *package,
                        int64_t date, struct error *err)
{
    struct judgement judgement = {0};
    struct judge_request request = {.date = date, .keeps = trait_is_wanted};
    print->source.package = keep(print, package->name);
    if (read_seal(print, package, err) < 0 ||
        judge_package(&judgement, &request, package, err) < 0) {
        judgement_release(&judgement);
        return -1;
    }
    take_source(print, &judgement);
    VEC_EACH(node, &judgement.contract->cluster.nodes)
        if (!list_has(&judgement.verdict->spared, *node))
            fingerprint_add_node(print, *node);
    struct taker *taker = taker_create(print);
    current_visit(judgement.judge, taker_add, taker);
    judgement_release(&judgement);
    taker_finish(taker);
    return 0;
}
