/* SPDX-License-Identifier: Apache-2.0 */
#include "export/gather.h"

#include <string.h>

#include "base/decode.h"
#include "base/files.h"
#include "base/text.h"
#include "evidence/catalogue.h"
#include "export/fields.h"
#include "export/sections.h"
#include "judge/frozen.h"
#include "judge/gathered.h"
#include "tools/tool.h"

/* Words of tools' output that people also give to hosts and users. */
static const char usual_words[] =
    "address admin amd argv hostname client cluster code data debug default device "
    "docker ended error "
    "file "
    "files folder group head home host hosts info intel kernel labels leader length "
    "line linux "
    "local main master mellanox member name nccl node nodes none nvidia offset outputs "
    "proxy rank ready root server shakedown slurm state switch system tesla test time "
    "true "
    "type ubuntu user value version worker";

void gather_words(struct scrubber *scrubber, const struct contract *contract)
{
    scrub_add_words(scrubber, usual_words);
    for (const struct metric_info *metric = metric_table; metric->name; metric++) {
        scrub_add_words(scrubber, metric->name);
        scrub_add_words(scrubber, metric->summary);
    }
    for (const struct label_info *label = label_table; label->name; label++) {
        scrub_add_words(scrubber, label->name);
        scrub_add_words(scrubber, label->summary);
    }
    for (const struct tool *const *tool = tool_table; *tool; tool++)
        scrub_add_words(scrubber, (*tool)->name);
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        scrub_add_words(scrubber, stage_names[stage]);
    VEC_EACH(profile, &contract->profiles)
        if (profile->is_builtin)
            scrub_add_words(scrubber, profile->text);
}

void gather_from_labels(const struct labels *labels, identifier_taker take,
                        void *context)
{
    VEC_EACH(label, labels) {
        const struct label_info *info = label_find(label->key);
        if (text_ends(label->key, "switch") && !strpbrk(label->value, " ;"))
            take(context, ALIAS_SWITCH, label->value);
        if (!info || !(info->flags & LABEL_PRIVATE))
            continue;
        if (info->kind != KIND_HOSTS) {
            take(context, info->role == ROLE_PLACE ? ALIAS_HOST : ALIAS_SERIAL,
                 label->value);
            continue;
        }
        struct arena arena = {0};
        string_list hosts = text_split(&arena, label->value, ',');
        VEC_EACH(host, &hosts)
            take(context, ALIAS_HOST, *host);
        arena_release(&arena);
    }
}

void gather_from_record(const struct record *record, identifier_taker take,
                        void *context)
{
    const struct metric_info *info =
        record->kind == VALUE_TEXT ? metric_find(record->metric) : NULL;
    gather_from_labels(record->labels, take, context);
    /* A clique is a UUID, which its shape gives away, and a small number. */
    if (info && (info->flags & METRIC_PRIVATE) && !text_ends(info->name, "clique"))
        take(context, text_ends(info->name, "address") ? ALIAS_HOST : ALIAS_SERIAL,
             record->text);
}

static void add(void *context, enum alias_kind kind, const char *text)
{
    scrub_add(context, kind, text);
}

static void add_record(void *context, const struct run *run,
                       const struct record *record)
{
    (void)run;
    gather_from_record(record, add, context);
    if (record->kind == VALUE_TEXT && strchr(record->text, '.')) {
        const struct metric_info *info = metric_find(record->metric);
        if (info && (info->flags & (METRIC_SOFTWARE | METRIC_ALIKE)) &&
            !strstr(info->name, "setting"))
            scrub_add_version(context, record->text);
    }
}

static void add_run(void *context, const struct run *run)
{
    gather_from_labels(run->facts, add, context);
}

/* In order, so that a range of hosts becomes a range of aliases. */
static void add_hosts(struct scrubber *scrubber, struct arena *arena,
                      const string_list *hosts)
{
    string_list sorted = {0};
    list_append(arena, &sorted, hosts);
    list_sort_unique(&sorted);
    VEC_EACH(host, &sorted)
        scrub_add(scrubber, ALIAS_HOST, *host);
}

static void add_waivers(struct scrubber *scrubber, struct arena *arena,
                        const waiver_list *waivers)
{
    VEC_EACH(waiver, waivers)
        add_hosts(scrubber, arena, &waiver->nodes);
}

static int add_contract(struct scrubber *scrubber, struct campaign *campaign,
                        const struct frozen_contract *frozen, struct error *err)
{
    struct contract *contract = frozen_contract_load(campaign, frozen, err);
    if (!contract)
        return -1;
    struct arena *arena = &contract->arena;
    string_list others = {0};
    add_hosts(scrubber, arena, &contract->cluster.nodes);
    for (size_t i = 0; i < contract->cluster.nodes.count; i++)
        list_append(arena, &others, &contract->cluster.hosts[i].aliases);
    add_hosts(scrubber, arena, &others);
    add_waivers(scrubber, arena, &contract->waivers);
    /* A topology is kept as a profile is, and may list hosts outside the cluster. */
    VEC_EACH(profile, &frozen->profiles) {
        struct topology topology = {0};
        struct error ignored;
        const char *path =
            campaign_path(campaign, path_join(arena, INPUTS_FOLDER, profile->sha256));
        if (topology_read(arena, path, &topology, &ignored) == 0)
            VEC_EACH(port, &topology.ports)
                scrub_add(scrubber, ALIAS_HOST, port->node);
    }
    sections_learn(scrubber, contract);
    contract_destroy(contract);
    return 0;
}

static int read_results(struct scrubber *scrubber, struct campaign *campaign,
                        struct error *err)
{
    struct sink sink = {add_record, add_run, scrubber};
    int result = 0;
    for (size_t i = 0; i < campaign->attempts.count && result >= 0; i++) {
        const struct attempt *attempt = campaign->attempts.items[i];
        struct pool pool = {0};
        for (size_t o = 0; o < attempt->outputs.count && result >= 0; o++)
            result = frozen_output_read(campaign, attempt, &attempt->outputs.items[o],
                                        &pool, &sink, err);
        pool_release(&pool);
    }
    struct pool pool = {0};
    if (result >= 0)
        result =
            gathered_read(NULL, &(struct gather_request){campaign, &pool}, &sink, err);
    pool_release(&pool);
    return result < 0 ? -1 : 0;
}

bool attachment_decode(struct buffer *bytes)
{
    struct error ignored;
    if (decode_text(bytes, INPUT_LIMIT_BYTES, &ignored) < 0)
        return false;
    const char *text = buffer_text(bytes);
    for (const char *at = text; *at; at++)
        if ((unsigned char)*at < 0x20 && !strchr("\t\n\r\f\033", *at))
            return false;
    /* These may be all ASCII, and still hold their text encoded. */
    return !strstr(text, "\xef\xbf\xbd") && !text_starts(text, "%PDF") &&
           !text_starts(text, "%!PS") && !text_starts(text, "{\\rtf") &&
           !strstr(text, ";base64,") &&
           !strcasestr(text, "Content-Transfer-Encoding:") &&
           !strstr(text, "-----BEGIN ");
}

struct reading_input {
    struct scrubber *scrubber;
    struct campaign *campaign;
};

static int learn_input(struct reading_input *from, const char *sha256,
                       bool is_attachment, struct error *err)
{
    struct buffer bytes = {0};
    int result = sha256 ? campaign_read_input(from->campaign, sha256, &bytes, err) : 0;
    if (sha256 && result == 0 &&
        (is_attachment ? attachment_decode(&bytes)
                       : (result = decode_text(&bytes, INPUT_LIMIT_BYTES, err)) == 0))
        scrub_learn(from->scrubber, buffer_text(&bytes),
                    is_attachment ? TEXT_LOG : TEXT_PROSE);
    buffer_release(&bytes);
    return result;
}

static int learn_entry(void *context, const json_t *entry, struct error *err)
{
    struct reading_input *from = context;
    size_t index;
    const json_t *profile;
    fields_learn(from->scrubber, entry);
    json_array_foreach(json_object_get(entry, "profiles"), index, profile)
        if (learn_input(from, json_get_text(profile, "sha256"), false, err) < 0)
            return -1;
    return learn_input(from, json_get_text(entry, "sha256"), false, err) < 0
               ? -1
               : learn_input(from, json_get_text(entry, "attachment_sha256"), true,
                             err);
}

static int learn_output(struct scrubber *scrubber, struct campaign *campaign,
                        const struct output *output, struct error *err)
{
    struct buffer bytes = {0};
    bool is_read = campaign_read_output(campaign, output, &bytes, err) == 0 &&
                   decode_text(&bytes, INPUT_LIMIT_BYTES, err) == 0;
    if (is_read) {
        sections_learn_output(scrubber, buffer_text(&bytes));
        scrub_learn(scrubber, buffer_text(&bytes), TEXT_LOG);
    }
    buffer_release(&bytes);
    return is_read ? 0 : -1;
}

static int learn_outputs(struct scrubber *scrubber, struct campaign *campaign,
                         struct error *err)
{
    VEC_EACH(attempt, &campaign->attempts)
        VEC_EACH(output, &(*attempt)->outputs)
            if (learn_output(scrubber, campaign, output, err) < 0)
                return -1;
    VEC_EACH(piece, &campaign->pieces)
        if (learn_output(scrubber, campaign, &piece->output, err) < 0)
            return -1;
    return 0;
}

static int rename_traffic(struct scrubber *scrubber, struct campaign *campaign,
                          struct error *err)
{
    VEC_EACH(frozen, &campaign->contracts) {
        struct contract *contract = frozen_contract_load(campaign, frozen, err);
        if (!contract)
            return -1;
        sections_rename_traffic(scrubber, contract);
        contract_destroy(contract);
    }
    return 0;
}

int gather_identifiers(struct scrubber *scrubber, struct campaign *campaign,
                       struct error *err)
{
    waiver_list waivers = {0};
    struct journal journal;
    for (size_t i = campaign->contracts.count; i--;)
        if (add_contract(scrubber, campaign, &campaign->contracts.items[i], err) < 0)
            return -1;
    if (frozen_waivers_load(campaign, &waivers, err) < 0 ||
        read_results(scrubber, campaign, err) < 0)
        return -1;
    add_waivers(scrubber, &campaign->arena, &waivers);
    int result = journal_replay(&journal, campaign->folder, learn_entry,
                                &(struct reading_input){scrubber, campaign}, err);
    journal_release(&journal);
    return result < 0 || learn_outputs(scrubber, campaign, err) < 0 ||
                   scrub_settle(scrubber, err) < 0
               ? -1
               : rename_traffic(scrubber, campaign, err);
}
