/* SPDX-License-Identifier: Apache-2.0 */
/* Judges an evidence folder, having checked that it is as it was recorded. */
#include "judge/judgement.h"

#include <string.h>
#include <sys/stat.h>

#include "base/decode.h"
#include "base/files.h"
#include "base/text.h"
#include "judge/current.h"
#include "judge/frozen.h"
#include "tools/tool.h"

/* The state of one folder while it is being judged. */
struct audit {
    struct campaign *campaign;
    struct arena *arena;
    struct recall *recall;
    string_list problems;
    const char *damage; /* the first problem that is more than unfinished work */
    VEC(struct amendment) amendments;
};

static void add_problem(struct audit *audit, const char *format, ...) PRINTF_LIKE(2, 3);
static void add_problem(struct audit *audit, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *problem = arena_vprintf(audit->arena, format, args);
    va_end(args);
    const struct campaign *campaign = audit->campaign;
    if (campaign->name != campaign->folder)
        problem = text_replace(audit->arena, problem, campaign->folder, campaign->name);
    VEC_PUSH(audit->arena, &audit->problems, problem);
    audit->damage = audit->damage ? audit->damage : problem;
}

static const char *hash_of(struct audit *audit, const struct buffer *bytes)
{
    return arena_strdup(audit->arena, digest_of(bytes->data, bytes->length).hex);
}

static void add_amendment(struct audit *audit, const struct frozen_contract *entry,
                          const struct contract *before, const struct contract *after)
{
    struct amendment amendment = {.from_sha256 = hash_of(audit, &before->bytes),
                                  .to_sha256 = hash_of(audit, &after->bytes)};
    string_list changes = contract_changes(audit->arena, before, after);
    VEC_EACH(change, &changes) /* the contracts do not live as long as the verdict */
        VEC_PUSH(audit->arena, &amendment.changes, arena_strdup(audit->arena, *change));
    if (entry) {
        amendment.time = entry->time;
        amendment.by = entry->by;
        amendment.reason = entry->reason;
    }
    VEC_PUSH(audit->arena, &audit->amendments, amendment);
}

/* Load each version in turn, and return the last. */
static struct contract *load_versions(struct audit *audit, struct error *err)
{
    struct contract *previous = NULL;
    if (audit->campaign->contracts.count == 0)
        error_format(err, "%s",
                     audit->campaign->damage ? audit->campaign->damage
                                             : "it holds no contract yet");
    VEC_EACH(entry, &audit->campaign->contracts) {
        struct contract *contract = frozen_contract_load(audit->campaign, entry, err);
        if (!contract)
            add_problem(audit, "%s", err->text);
        else if (previous)
            add_amendment(audit, entry, previous, contract);
        contract_destroy(previous);
        previous = contract;
    }
    return previous;
}

static void note_unrecorded(struct audit *audit, const struct contract *frozen,
                            const struct contract *edited)
{
    const struct campaign *campaign = audit->campaign;
    const char *file =
        text_replace(audit->arena, edited->file, campaign->folder, campaign->name);
    add_amendment(audit, NULL, frozen, edited);
    add_problem(
        audit,
        "%s differs from the frozen contract, and the amendment is not on record: "
        "shakedown note %s --amend %s --as NAME REASON",
        file, text_shell_quote(audit->arena, campaign->name),
        text_shell_quote(audit->arena, file));
}

/* The copy at the top is for people; an edit to it changes no limit. */
static void check_visible_copy(struct audit *audit, const struct contract *frozen)
{
    struct error err;
    struct buffer bytes = {0};
    const char *path = campaign_path(audit->campaign, CONTRACT_FILE);
    if (!path_is_regular(path)) {
        add_problem(audit, "%s is missing", CONTRACT_FILE);
    } else if (file_read(path, DOC_SIZE_LIMIT, &bytes, &err) < 0 ||
               strcmp(hash_of(audit, &bytes), hash_of(audit, &frozen->bytes)) != 0) {
        struct contract *edited = contract_load(path, &err);
        if (edited)
            note_unrecorded(audit, frozen, edited);
        else
            add_problem(audit, "%s was edited after it was frozen: %s", CONTRACT_FILE,
                        err.text);
        contract_destroy(edited);
    }
    buffer_release(&bytes);
}

static struct contract *choose_contract(struct audit *audit, const char *given_path,
                                        struct error *err)
{
    struct contract *frozen = load_versions(audit, err);
    if (!frozen) {
        error_prepend(err, "cannot judge %s", audit->campaign->folder);
        return NULL;
    }
    if (!audit->campaign->until &&
        (!given_path ||
         strcmp(given_path, campaign_path(audit->campaign, CONTRACT_FILE)) != 0))
        check_visible_copy(audit, frozen);
    struct contract *given = given_path ? contract_load(given_path, err) : NULL;
    if (!given_path ||
        (given && frozen_contract_is(VEC_LAST(&audit->campaign->contracts), given))) {
        contract_destroy(given);
        return frozen;
    }
    if (given)
        note_unrecorded(audit, frozen, given);
    contract_destroy(frozen);
    return given;
}

/* Results count only under the manifest that the journal names. */
static bool has_manifest(struct audit *audit, const struct stage_run *run)
{
    struct buffer bytes = {0};
    struct error err;
    const char *name = path_join(audit->arena, run->path, MANIFEST_FILE),
               *path = campaign_path(audit->campaign, name);
    size_t before = audit->problems.count;
    if (!run->ended)
        VEC_PUSH(audit->arena, &audit->problems,
                 arena_printf(audit->arena,
                              "%s is unfinished: repeat the command that started it",
                              run->path));
    else if (!path_is_regular(path))
        add_problem(audit, "%s is missing, so that run's results are not reviewed",
                    name);
    else if (file_read(path, SIZE_MAX / 2, &bytes, &err) < 0 ||
             strcmp(hash_of(audit, &bytes), run->manifest_sha256) != 0)
        add_problem(audit, "%s has changed, so that run's results are not reviewed",
                    name);
    buffer_release(&bytes);
    return audit->problems.count == before || !run->ended;
}

/* The raw files that the journal names. */
struct recorded {
    struct map files, hashes;
};

static bool is_recognised(struct buffer *bytes)
{
    struct error ignored;
    if (decode_text(bytes, INPUT_LIMIT_BYTES, &ignored) < 0)
        return true; /* it cannot be ruled out */
    for (const struct tool *const *tool = tool_table; *tool; tool++)
        if ((*tool)->recognise(buffer_text(bytes)))
            return true;
    return false;
}

/* Among the results every unrecorded file is a stray; elsewhere only what reads as a
 * result, since people keep reports and papers there. A recorded file's copy is not. */
static bool is_stray(struct audit *audit, const struct recorded *recorded,
                     const char *file)
{
    /* A crash may leave a draft of one behind. */
    static const char *const derived[] = {
        MANIFEST_FILE,  "manifest.json.partial", "metrics.csv", "metrics.csv.partial",
        "summary.json", "summary.json.partial",  NULL};
    const char *top = arena_strndup(audit->arena, file, strcspn(file, "/")),
               *below = text_after(file, "/"),
               *rest = below ? text_after(below, "/") : NULL;
    const struct stage_run *run =
        rest ? campaign_stage_run(
                   audit->campaign,
                   arena_strndup(audit->arena, file, (size_t)(rest - 1 - file)))
             : NULL;
    if (map_get(&recorded->files, file) || *file == '.' || *path_name(file) == '.' ||
        text_equal(top, INPUTS_FOLDER) || text_equal(top, CONTRACT_FILE) ||
        text_equal(top, SEAL_FILE) || text_equal(top, SUMS_FILE) ||
        text_equal(top, EARLIER_SEALS_FOLDER) || text_starts(top, "journal.") ||
        text_starts(top, "report.") ||
        (audit->campaign->extract && text_equal(file, "README.md")) ||
        (run && (!run->ended || text_index(rest, derived) >= 0)))
        return false;
    bool among_results = run ? text_starts(rest, "raw/")
                             : below && (text_index(top, stage_names) >= 0 ||
                                         text_equal(top, IMPORTED_STAGE));
    if (among_results && !(run && run->abandoned))
        return true;
    struct buffer bytes = {0};
    struct error ignored;
    bool stray =
        file_read(campaign_path(audit->campaign, file), INPUT_LIMIT_BYTES, &bytes,
                  &ignored) < 0 ||
        (!map_get(&recorded->hashes, hash_of(audit, &bytes)) && is_recognised(&bytes));
    buffer_release(&bytes);
    return stray;
}

/* A log that was dropped into the folder would otherwise be passed over in silence. */
static void check_strays(struct audit *audit, const struct recorded *recorded)
{
    struct error err;
    string_list names = {0}, files = {0};
    size_t skip = strlen(campaign_path(audit->campaign, ""));
    if (folder_list(audit->arena, audit->campaign->folder, &names, &err) < 0)
        add_problem(audit, "%s", err.text);
    VEC_EACH(name, &names)
        if (**name != '.' && !text_equal(*name, "lost+found") &&
            folder_walk(audit->arena, campaign_path(audit->campaign, *name), &files,
                        &err) < 0)
            add_problem(audit, "%s", err.text);
    VEC_EACH(path, &files)
        if (is_stray(audit, recorded, *path + skip))
            add_problem(
                audit,
                "%s is not in the journal: add logs with `shakedown import`, and "
                "keep them outside the folder",
                *path + skip);
}

/* An imported file is recorded whole, so what follows its hashed part was added. */
static void check_length(struct audit *audit, const struct output *output)
{
    struct stat info;
    if (stat(campaign_path(audit->campaign, output->file), &info) == 0 &&
        (uint64_t)info.st_size > output->offset + output->length)
        add_problem(audit, "%s has grown since it was recorded", output->file);
}

static void list_unrecognised(const struct stage_run *run, struct judge *judge)
{
    size_t index;
    const json_t *path;
    json_array_foreach(json_object_get(run->details, "unrecognised"), index, path)
        if (json_is_string(path))
            judge_add_file(judge, json_string_value(path));
}

static bool is_wanted(const struct stage_run *run, stage_set only)
{
    int stage = text_index(run->stage, stage_names);
    return !only || run->origin == ORIGIN_IMPORTED || stage < 0 ||
           (only & STAGE_BIT(stage));
}

static void read_streams(struct audit *audit, struct judge *judge,
                         const struct map *reviewable, struct recorded *recorded)
{
    struct gather_request request = {audit->campaign, judge_pool(judge), reviewable};
    struct sink sink = judge_sink(judge);
    struct error ignored;
    VEC_EACH(piece, &audit->campaign->pieces)
        map_put(audit->arena, &recorded->files, piece->output.file, piece);
    recall_streams_read(audit->recall, &request, &sink, &ignored);
    VEC_EACH(problem, &request.problems)
        add_problem(audit, "%s", *problem);
}

static void read_attempts(struct audit *audit, struct judge *judge, stage_set only)
{
    struct campaign *campaign = audit->campaign;
    struct sink sink = judge_sink(judge);
    struct map reviewable = {0};
    struct recorded recorded = {0};
    struct error err;
    /* What an abandoned run did finish counts: it may be the failure. */
    VEC_EACH(run, &campaign->stage_runs) {
        if (is_wanted(*run, only) && has_manifest(audit, *run))
            map_put(audit->arena, &reviewable, (*run)->path, *run);
        list_unrecognised(*run, judge);
    }
    VEC_EACH(entry, &campaign->attempts) {
        const struct attempt *attempt = *entry;
        VEC_EACH(output, &attempt->outputs) {
            if (output->file) {
                map_put(audit->arena, &recorded.files, output->file, output);
                map_put(audit->arena, &recorded.hashes, output->sha256, output);
            }
            if (!attempt->ended || !map_get(&reviewable, attempt->stage_run->path))
                continue;
            if (output->file)
                judge_add_file(judge, output->file);
            if (output->file && attempt->stage_run->origin == ORIGIN_IMPORTED)
                check_length(audit, output);
            if (recall_output_read(audit->recall, judge_pool(judge), campaign, attempt,
                                   output, &sink, &err) < 0)
                add_problem(audit, "%s", err.text);
        }
    }
    read_streams(audit, judge, &reviewable, &recorded);
    if (!campaign->damage && !campaign->until)
        check_strays(audit, &recorded);
}

/* The name of a node's own case ends with the node's. Another gate answers for those.
 */
static bool is_of_a_node_left_out(struct audit *audit, const char *name)
{
    const char *last = strrchr(name, ' ');
    return last && campaign_left_out(audit->campaign, last + 1);
}

static void check_plans(struct audit *audit)
{
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
        size_t count = 0;
        const char *first = NULL;
        VEC_EACH(planned, &audit->campaign->planned)
            if (!(*planned)->settled &&
                !is_of_a_node_left_out(audit, (*planned)->name) &&
                !strcmp((*planned)->stage, stage_names[stage]) && count++ == 0)
                first = (*planned)->name;
        if (count)
            add_problem(audit,
                        "stage %s has %zu planned case%s with no finished attempt; the "
                        "first is '%s'",
                        stage_names[stage], count, text_plural(count), first);
    }
}

static void check_attachments(struct audit *audit)
{
    struct buffer bytes = {0};
    struct error err;
    VEC_EACH(note, &audit->campaign->notes)
        if (note->attachment_sha256 &&
            campaign_read_input(audit->campaign, note->attachment_sha256, &bytes,
                                &err) < 0)
            add_problem(audit, "%s", err.text);
    buffer_release(&bytes);
}

int judge_folder(struct judgement *judgement, const struct judge_request *request,
                 const char *folder, struct error *err)
{
    *judgement = (struct judgement){0};
    struct campaign *campaign = &judgement->campaign;
    struct audit audit = {
        .campaign = campaign, .arena = &campaign->arena, .recall = request->recall};
    struct judge_terms terms = {.campaign = campaign,
                                .date = request->date,
                                .pool =
                                    request->recall ? &request->recall->pool : NULL};
    if (!(request->written && campaign_borrow(campaign, request->written)) &&
        campaign_load_until(campaign, folder, request->until, err) < 0)
        return -1;
    if (request->name)
        campaign->name = arena_strdup(audit.arena, request->name);
    if (campaign->damage)
        add_problem(&audit, "%s", campaign->damage);
    if (!(terms.contract = judgement->contract =
              choose_contract(&audit, request->contract, err)))
        return -1;
    if (frozen_waivers_load(campaign, &terms.waivers, err) < 0)
        add_problem(&audit, "%s", err->text);
    if (judgement_read_waivers(judgement->contract, request->waivers, &terms.waivers,
                               err) < 0)
        return -1;
    if (request->only_stages)
        contract_spare_all(judgement->contract);
    judgement->judge = judge_create(&terms);
    current_begin(judgement->judge, request->keeps);
    /* A baseline holds only for the configuration that the node stage shows. */
    bool needs_nodes = request->only_stages && terms.contract->baseline.name;
    read_attempts(&audit, judgement->judge,
                  request->only_stages | (needs_nodes ? STAGE_BIT(STAGE_NODE) : 0));
    check_attachments(&audit);
    judgement->damage = audit.damage;
    check_plans(&audit);
    VEC_EACH(problem, &audit.problems)
        judge_add_problem(judgement->judge, *problem);
    judgement->verdict = judge_finish(judgement->judge);
    VEC_EACH(amendment, &audit.amendments)
        VEC_PUSH(audit.arena, &judgement->verdict->amendments, *amendment);
    return 0;
}

int judge_package(struct judgement *judgement, const struct judge_request *request,
                  const struct package *package, struct error *err)
{
    if (!package->is_archive && !request->name)
        return judge_folder(judgement, request, package->name, err);
    struct judge_request named = *request;
    named.name = request->name ? request->name : package->name;
    return judge_folder(judgement, &named, package->folder, err) < 0
               ? package_cite(package, err)
               : 0;
}
