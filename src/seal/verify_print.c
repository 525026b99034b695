/* SPDX-License-Identifier: Apache-2.0 */
/* A verification, for people and for programs. */

#include "base/clock.h"
#include "base/text.h"
#include "base/version.h"
#include "report/page.h"
#include "seal/verify.h"

enum { VERIFICATION_VERSION = 1, SHOWN = 20, INDENT = 2, LABEL_WIDTH = 12 };

#define ITEM(page, label, ...) page_item(page, INDENT, LABEL_WIDTH, label, __VA_ARGS__)

static bool fits(struct page *page, size_t index, size_t count, bool whole)
{
    if (!whole && index == SHOWN && count > SHOWN)
        ITEM(page, "", "and %zu more (--all lists them)", count - SHOWN);
    return index < count && (whole || index < SHOWN);
}

static void print_headline(struct page *page, const struct package *package,
                           const struct verification *verification)
{
    const struct recomputation *again = &verification->recomputation;
    if (verification->integrity.flaws.count)
        page_line(page, TONE_BAD,
                  "NOT INTACT  %s: its files or signatures do not check",
                  package->name);
    else if (again->agreement == AGREEMENT_AGREES)
        page_line(page, TONE_GOOD, "INTACT  %s: its %sverdict is %s%s", package->name,
                  again->simulated ? "simulated " : "", again->verdict,
                  again->page == PAGE_SAME_VERDICT || again->doubts.count
                      ? ", but not all that it states could be confirmed"
                      : "");
    else if (again->agreement == AGREEMENT_UNCONFIRMED)
        page_line(page, TONE_WARNING,
                  "UNCONFIRMED  %s: as signed, but this release reads its evidence "
                  "differently",
                  package->name);
    else
        page_line(page, TONE_BAD, "NOT INTACT  %s: as signed, but %s", package->name,
                  again->agreement == AGREEMENT_NOT_MADE
                      ? "its verdict cannot be recomputed"
                      : "it states what its evidence does not give");
}

static void print_integrity(struct page *page, const struct integrity *integrity,
                            bool whole)
{
    page_heading(page, "Integrity");
    if (*integrity->digest.hex)
        ITEM(page, "package", "%s", integrity->digest.hex);
    if (!integrity->flaws.count)
        ITEM(page, "files", "all %zu match %s, and there is no other", integrity->files,
             SUMS_FILE);
    VEC_EACH(signer, &integrity->signers)
        if (signer->standing == SIGNATURE_GOOD)
            ITEM(page, "signed by", "%s, with %s", signer->name, signer->key);
    for (size_t i = 0; fits(page, i, integrity->flaws.count, whole); i++)
        ITEM(page, integrity->flaws.items[i].kind, "%s",
             integrity->flaws.items[i].text);
    VEC_EACH(remark, &integrity->remarks)
        ITEM(page, "note", "%s", *remark);
}

static void print_caveats(struct page *page, const struct verification *verification)
{
    const struct recomputation *again = &verification->recomputation;
    if (again->damage)
        ITEM(page, "damage", "%s", again->damage);
    VEC_EACH(doubt, &again->doubts)
        ITEM(page, "unconfirmed", "%s", *doubt);
    if (again->page == PAGE_SAME_VERDICT)
        ITEM(page, "unconfirmed",
             "report.html is another release's page, so only its title and heading "
             "were checked: read the one that `shakedown report --at %s` makes",
             again->date);
    if (verification->is_excused)
        ITEM(
            page, "note",
            "it passes only because you say that %s sealed it; the two readings differ",
            again->version);
    else if (again->agreement == AGREEMENT_UNCONFIRMED)
        ITEM(page, "next",
             "This need not be tampering: releases may read a log differently. But the "
             "sealer wrote that release's name. Verify with your own copy of it; if "
             "that "
             "agrees, add --sealed-by %s here.",
             text_shell_quote(&page->arena, again->version));
}

/* Whoever holds a folder can amend its contract, and an accept may rest on that. */
static void print_amendments(struct page *page, const struct recomputation *again,
                             bool whole)
{
    VEC_EACH(amendment, &again->amendments) {
        ITEM(page, "amended", "%s%s%s%s%s",
             amendment->time ? amendment->time : "not on record",
             amendment->by ? ", by " : "", amendment->by ? amendment->by : "",
             amendment->reason ? ": " : "", amendment->reason ? amendment->reason : "");
        for (size_t i = 0; fits(page, i, amendment->changes.count, whole); i++)
            ITEM(page, "", "%s", amendment->changes.items[i]);
    }
}

static void print_recomputation(struct page *page,
                                const struct verification *verification, bool whole)
{
    const struct recomputation *again = &verification->recomputation;
    page_heading(page, "Recomputation");
    if (again->verdict)
        ITEM(page, "sealed",
             "%s as of %s; by its own account sealed on %s, with shakedown %s (%s)",
             again->verdict, again->date, again->time, again->version, again->revision);
    if (again->agreement == AGREEMENT_NOT_MADE) {
        ITEM(page, "not made", "%s", again->cause);
        return;
    }
    ITEM(page, "recomputed", "%s for %s, in %s scope, by shakedown %s (%s)%s",
         decision_names[again->decision], again->name, again->scope, SHAKEDOWN_VERSION,
         shakedown_revision, again->disagreements.count ? "" : "; every gate agrees");
    print_amendments(page, again, whole);
    VEC_EACH(waiver, &again->waivers)
        ITEM(page, "waived", "%s, by %s until %s", waiver->gate, waiver->owner,
             date_format(waiver->expires).text);
    for (size_t i = 0; fits(page, i, again->disagreements.count, whole); i++) {
        const struct disagreement *one = &again->disagreements.items[i];
        ITEM(page, "differs", "%s%s%s is sealed as %s, and recomputes as %s",
             one->gate ? one->gate : "", one->gate ? ": " : "", one->field, one->stored,
             one->recomputed);
    }
    VEC_EACH(text, &again->false_files)
        ITEM(page, "differs", "%s", *text);
    print_caveats(page, verification);
}

void verification_print(FILE *out, const struct package *package,
                        const struct verification *verification, bool whole)
{
    const struct recomputation *again = &verification->recomputation;
    struct page page = page_open(out);
    print_headline(&page, package, verification);
    print_integrity(&page, &verification->integrity, whole);
    print_recomputation(&page, verification, whole);
    if (again->lapsed.count) {
        page_heading(&page, "Waivers that have expired since");
        VEC_EACH(waiver, &again->lapsed)
            ITEM(&page, date_format(waiver->expires).text, "%s, owned by %s",
                 waiver->gate, waiver->owner);
        ITEM(&page, "now", "the verdict is %s", decision_names[again->decision_today]);
    }
    page_close(&page);
}

static json_t *integrity_json(const struct integrity *integrity)
{
    json_t *flaws = json_array();
    VEC_EACH(flaw, &integrity->flaws)
        json_array_append_new(flaws, json_pack("{ss so so}", "kind", flaw->kind, "path",
                                               json_text(flaw->path), "text",
                                               json_text(flaw->text)));
    return json_pack("{sb sI so so}", "intact", !integrity->flaws.count, "files",
                     (json_int_t)integrity->files, "flaws", flaws, "notes",
                     json_text_list(&integrity->remarks));
}

static json_t *amendments_json(const struct recomputation *again)
{
    json_t *list = json_array();
    VEC_EACH(amendment, &again->amendments) {
        json_t *json =
            json_pack("{so}", "changes", json_text_list(&amendment->changes));
        json_put_text(json, "time", amendment->time);
        json_put_text(json, "by", amendment->by);
        json_put_text(json, "reason", amendment->reason);
        json_array_append_new(list, json);
    }
    return list;
}

static json_t *recomputation_json(const struct recomputation *again)
{
    json_t *differences = json_array(),
           *json = json_pack("{ss so ss so so}", "state",
                             agreement_names[again->agreement], "differences",
                             differences, "report", page_state_names[again->page],
                             "false_files", json_text_list(&again->false_files),
                             "unconfirmed_summaries", json_text_list(&again->doubts));
    VEC_EACH(one, &again->disagreements)
        json_array_append_new(differences,
                              json_pack("{so so so so}", "gate", json_text(one->gate),
                                        "field", json_text(one->field), "sealed",
                                        json_text(one->stored), "recomputed",
                                        json_text(one->recomputed)));
    json_put_text(json, "cause", again->cause);
    json_put_text(json, "damage", again->damage);
    if (again->agreement != AGREEMENT_NOT_MADE) {
        json_put_text(json, "verdict", decision_names[again->decision]);
        json_put_text(json, "verdict_now", decision_names[again->decision_today]);
        json_put_text(json, "scope", again->scope);
        json_put_bool(json, "simulated", again->simulated);
        json_object_set_new(json, "amendments", amendments_json(again));
    }
    return json;
}

static json_t *sealed_json(const struct recomputation *again)
{
    if (!again->verdict)
        return json_null();
    return json_pack("{ss ss so so so sb}", "verdict", again->verdict, "date",
                     again->date, "time", json_text(again->time), "version",
                     json_text(again->version), "revision", json_text(again->revision),
                     "this_release", again->is_our_release);
}

json_t *verification_json(const struct package *package,
                          const struct verification *verification)
{
    const struct integrity *integrity = &verification->integrity;
    const struct recomputation *again = &verification->recomputation;
    json_t *signers = json_array(), *lapsed = json_array();
    VEC_EACH(signer, &integrity->signers)
        json_array_append_new(signers,
                              json_pack("{ss ss so}", "name", signer->name, "state",
                                        standing_names[signer->standing], "key",
                                        json_text(signer->key)));
    VEC_EACH(waiver, &again->lapsed)
        json_array_append_new(lapsed,
                              json_pack("{so so ss}", "gate", json_text(waiver->gate),
                                        "owner", json_text(waiver->owner), "expires",
                                        date_format(waiver->expires).text));
    return json_pack(
        "{sb si so so so so so so so}", "verified", verification->passes, "version",
        VERIFICATION_VERSION, "path", json_text(package->name), "digest",
        json_text(*integrity->digest.hex ? integrity->digest.hex : NULL), "integrity",
        integrity_json(integrity), "signers", signers, "sealed", sealed_json(again),
        "recomputation", recomputation_json(again), "expired_waivers", lapsed);
}
