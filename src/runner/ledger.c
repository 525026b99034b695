/* SPDX-License-Identifier: Apache-2.0 */
#include "runner/ledger.h"

#include <string.h>
#include <unistd.h>

#include "base/decode.h"
#include "base/files.h"
#include "base/secrets.h"
#include "base/text.h"
#include "contract/inference.h"
#include "contract/methods.h"
#include "judge/frozen.h"
#include "tools/tool.h"

static const char *masked(struct ledger *ledger, const char *text)
{
    return text ? secrets_masked(&ledger->store.campaign.arena, text, environ) : NULL;
}

static int put_visible_copy(struct ledger *ledger, struct error *err)
{
    const struct buffer *bytes = &ledger->contract->bytes;
    return file_write(campaign_path(&ledger->store.campaign, CONTRACT_FILE),
                      bytes->data, bytes->length, err);
}

static int freeze(struct ledger *ledger, const struct ledger_request *request,
                  struct error *err)
{
    struct store *store = &ledger->store;
    const struct contract *contract = ledger->contract;
    struct digest digest;
    json_t *profiles = json_array(), *fields = json_pack("{so}", "profiles", profiles);
    int result = 0;
    VEC_EACH(profile, &contract->profiles) {
        result |=
            store_put_input(store, profile->text, strlen(profile->text), &digest, err);
        json_array_append_new(profiles,
                              json_pack("{so ss}", "name", json_text(profile->name),
                                        "sha256", digest.hex));
    }
    if (result < 0 || store_put_input(store, contract->bytes.data,
                                      contract->bytes.length, &digest, err) < 0) {
        json_decref(fields);
        return -1;
    }
    json_put_text(fields, "sha256", digest.hex);
    json_put_text(fields, "by", masked(ledger, request->by));
    json_put_text(fields, "reason", masked(ledger, request->reason));
    return store_add(store, "contract", fields, err);
}

static bool same_settings(const pair_list *a, const pair_list *b)
{
    VEC_EACH(pair, a)
        if (!text_equal(pairs_get(b, pair->key), pair->value))
            return false;
    return a->count == b->count;
}

static int amend(struct ledger *ledger, const struct ledger_request *request,
                 const struct contract *before, struct error *err)
{
    struct arena *arena = &ledger->store.campaign.arena;
    /* Repeating an old command must not bring loads back to a cluster that is in use.
     */
    string_list freed =
        stages_list(arena, before->barred_stages & ~ledger->contract->barred_stages);
    if (freed.count && !request->reason)
        return error_set(
            err,
            "the safety.stages of %s omits %s, which this contract would let run: "
            "leave out --contract, or approve it with `shakedown note --amend`",
            request->folder, text_join(arena, &freed, ", "));
    string_list changes = contract_changes(arena, before, ledger->contract);
    VEC_EACH(change, &changes)
        VEC_PUSH(arena, &ledger->amended, arena_strdup(arena, *change));
    struct note note = {.kind = NOTE_BASELINE,
                        .by = masked(ledger, request->by),
                        .text = "the site's settings were amended"};
    /* The note goes first, so that no crash leaves new settings on old results. */
    if (!same_settings(&before->environment, &ledger->contract->environment) &&
        store_add(&ledger->store, "note", note_json(&note), err) < 0)
        return -1;
    string_list stages =
        stages_list(arena, methods_amended(arena, before, ledger->contract));
    VEC_EACH(stage, &stages) {
        note.stage = *stage;
        note.text = arena_printf(arena, "the section %s was amended", *stage);
        if (store_add(&ledger->store, "note", note_json(&note), err) < 0)
            return -1;
    }
    return freeze(ledger, request, err);
}

/* An edit to the visible copy is someone's work: never write over it unasked. */
static int check_visible_copy(struct ledger *ledger, const struct contract *frozen,
                              struct error *err)
{
    struct campaign *campaign = &ledger->store.campaign;
    const char *path = campaign_path(campaign, CONTRACT_FILE);
    struct buffer bytes = {0};
    bool known = !path_exists(path);
    if (!known && file_read(path, DOC_SIZE_LIMIT, &bytes, err) == 0) {
        struct digest digest = digest_of(bytes.data, bytes.length);
        known = !strcmp(digest.hex, digest_of(ledger->contract->bytes.data,
                                              ledger->contract->bytes.length)
                                        .hex);
        VEC_EACH(entry, &campaign->contracts)
            known |= !strcmp(digest.hex, entry->sha256);
    }
    buffer_release(&bytes);
    if (known)
        return 0;
    return error_set(err,
                     frozen
                         ? "%s was edited after it was frozen: record the edit with "
                           "`shakedown note DIR --amend "
                           "DIR/contract.yaml`, or delete the file to have it restored"
                         : "%s is another contract than the one given",
                     path);
}

static void declare_keys(const struct contract *contract)
{
    if (!contract || !contract->inference)
        return;
    secrets_declare(contract->inference->key_variable);
    VEC_EACH(tenant, &contract->inference->tenants)
        secrets_declare(tenant->key_variable);
}

int ledger_open(struct ledger *ledger, const struct ledger_request *request,
                struct error *err)
{
    *ledger = (struct ledger){.contract = request->contract};
    struct campaign *campaign = &ledger->store.campaign;
    if (store_open(&ledger->store, request->folder, request->contract != NULL,
                   request->simulated, err) < 0)
        return -1;
    ledger->is_open = true;
    ledger->opened_at = campaign->journal.sequence;
    if (!request->adds_no_results && campaign->simulated != request->simulated)
        return error_set(
            err, "%s holds %s evidence, and simulated and real evidence never mix",
            request->folder, campaign->simulated ? "simulated" : "real");
    struct contract *frozen = NULL;
    if (campaign->contracts.count &&
        !(frozen = frozen_contract_load(campaign, VEC_LAST(&campaign->contracts), err)))
        return error_wrap(err, "%s is damaged", request->folder);
    if (!frozen && !ledger->contract)
        return error_set(err, "%s holds no contract yet: give --contract",
                         request->folder);
    declare_keys(frozen);
    declare_keys(ledger->contract);
    if (!ledger->contract ||
        (frozen &&
         frozen_contract_is(VEC_LAST(&campaign->contracts), ledger->contract))) {
        contract_destroy(ledger->contract);
        ledger->contract = frozen;
    }
    int result = check_visible_copy(ledger, frozen, err);
    if (result == 0 && frozen != ledger->contract)
        result =
            frozen ? amend(ledger, request, frozen, err) : freeze(ledger, request, err);
    if (frozen != ledger->contract)
        contract_destroy(frozen);
    if (result < 0 || store_commit(&ledger->store, err) < 0)
        return -1;
    return put_visible_copy(ledger, err);
}

void ledger_close(struct ledger *ledger)
{
    store_close(&ledger->store);
    recall_release(&ledger->memory);
    contract_destroy(ledger->contract);
    ledger->contract = NULL;
}

int ledger_put_waivers(struct ledger *ledger, const char *path, struct error *err)
{
    struct buffer text = {0};
    struct digest digest;
    waiver_list waivers = {0};
    bool stored =
        file_read_text(path, DOC_SIZE_LIMIT, &text, err) == 0 &&
        waivers_parse(&ledger->contract->arena, path, buffer_text(&text), &waivers,
                      err) == 0 &&
        waivers_check(ledger->contract, &waivers, err) == 0 &&
        store_put_input(&ledger->store, text.data, text.length, &digest, err) == 0;
    buffer_release(&text);
    if (!stored || store_add(&ledger->store, "waivers",
                             json_pack("{ss}", "sha256", digest.hex), err) < 0)
        return -1;
    return store_commit(&ledger->store, err);
}

/* Masking rewrites a file as text, which a PDF or an archive would not survive. */
static int redact_attachment(const char *path, struct buffer *bytes, struct error *err)
{
    if (!tools_redact(bytes, environ))
        return 0;
    const char *text = buffer_text(bytes);
    if (!text_starts(text, "%PDF") && !strstr(text, "\xef\xbf\xbd"))
        return 0;
    return error_set(
        err, "%s seems to hold a secret, and is no text that can be masked", path);
}

static int keep_attachment(struct ledger *ledger, struct note *note, const char *path,
                           const struct buffer *bytes, struct error *err)
{
    struct digest digest;
    if (store_put_input(&ledger->store, bytes->data, bytes->length, &digest, err) < 0)
        return -1;
    note->attachment = masked(ledger, path_name(path));
    note->attachment_sha256 = arena_strdup(&ledger->store.campaign.arena, digest.hex);
    return 0;
}

int ledger_put_note(struct ledger *ledger, struct note *note, const char *attachment,
                    struct error *err)
{
    struct buffer bytes = {0};
    bool is_kept =
        !attachment || (file_read(attachment, INPUT_LIMIT_BYTES, &bytes, err) == 0 &&
                        redact_attachment(attachment, &bytes, err) == 0 &&
                        keep_attachment(ledger, note, attachment, &bytes, err) == 0);
    buffer_release(&bytes);
    if (!is_kept)
        return -1;
    note->text = masked(ledger, note->text);
    note->by = masked(ledger, note->by);
    note->assignee = masked(ledger, note->assignee);
    if (store_add(&ledger->store, "note", note_json(note), err) < 0)
        return -1;
    return store_commit(&ledger->store, err);
}

static bool seems_secret(const struct buffer *bytes)
{
    struct buffer copy = {0};
    buffer_add(&copy, bytes->data, bytes->length);
    bool is_masked = tools_redact(&copy, environ);
    buffer_release(&copy);
    return is_masked;
}

int ledger_put_document(struct ledger *ledger, struct note *note, const char *path,
                        bool is_reviewed, struct error *err)
{
    struct buffer bytes = {0};
    int result = file_read(path, INPUT_LIMIT_BYTES, &bytes, err);
    if (result == 0 && !bytes.length)
        result = error_set(err, "%s is empty", path);
    if (result == 0 && !is_reviewed && seems_secret(&bytes))
        result = error_set(
            err,
            "%s seems to hold a secret, and masking would change it: read "
            "it and give --reviewed, or keep a masked copy with `note --file`",
            path);
    if (result == 0)
        result = keep_attachment(ledger, note, path, &bytes, err);
    buffer_release(&bytes);
    return result < 0 ? -1 : ledger_put_note(ledger, note, NULL, err);
}
