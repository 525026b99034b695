/* SPDX-License-Identifier: Apache-2.0 */
#include "report/sections/draft.h"

#include <string.h>

#include "base/decode.h"
#include "base/files.h"
#include "base/text.h"

struct draft draft_open(struct model *model, struct section *section)
{
    const struct verdict *verdict = model->verdict;
    return (struct draft){
        model,
        section,
        &model->arena,
        verdict,
        verdict->contract,
        &model->judgement->campaign,
        {.arena = &model->arena, .verdict = verdict, .most = SHOWN_ENTRIES}};
}

void draft_text(struct draft *d, const char *title, const char *text)
{
    model_add_block(d->model, d->section, BLOCK_TEXT, title)->text = text;
}

struct block *draft_table(struct draft *d, const char *title, const char *caption,
                          const char *columns)
{
    struct block *block = model_add_block(d->model, d->section, BLOCK_TABLE, title);
    block->text = caption;
    block->table.columns = text_split(d->arena, columns, '|');
    return block;
}

bool draft_has_room(struct block *table)
{
    table->omitted += table->table.rows.count >= MOST_ROWS;
    return table->table.rows.count < MOST_ROWS;
}

struct row *draft_row(struct draft *d, struct block *table, const string_list *nodes,
                      const struct cell *cells)
{
    struct row row = {0};
    if (nodes && nodes->count <= MOST_ROW_NODES)
        row.nodes = *nodes;
    for (size_t i = 0; i < table->table.columns.count; i++) {
        VEC_PUSH(d->arena, &row.cells, cells[i]);
        if (!cells[i].text)
            VEC_LAST(&row.cells)->text = "";
    }
    VEC_PUSH(d->arena, &table->table.rows, row);
    return VEC_LAST(&table->table.rows);
}

void draft_field(struct draft *d, struct block *block, const char *name,
                 struct cell value)
{
    if (value.text && *value.text)
        VEC_PUSH(d->arena, &block->fields, (struct field){name, value});
}

void draft_drop_if_empty(struct draft *d)
{
    const struct block *block = *VEC_LAST(&d->section->blocks);
    if (!block->table.rows.count && !block->fields.count && !block->cards.count)
        d->section->blocks.count--;
}

const char *draft_count(struct draft *d, size_t count, const char *noun)
{
    return SAY(d, "%zu %s%s", count, noun, text_plural(count));
}

const char *draft_some(struct draft *d, const string_list *list, size_t most,
                       const char *separator)
{
    if (list->count <= most)
        return text_join(d->arena, list, separator);
    return SAY(d, "%s%sand %zu more",
               text_join(d->arena, &(string_list){list->items, most}, separator),
               separator, list->count - most);
}

void draft_add_once(struct draft *d, string_list *list, const char *text)
{
    if (text && *text && !list_has(list, text))
        VEC_PUSH(d->arena, list, text);
}

const char *draft_hosts(struct draft *d, const string_list *hosts)
{
    return writer_hosts(&d->writer, hosts);
}

/* Replace `from` wherever a word begins with it. */
static const char *replace_word(struct draft *d, const char *text, const char *from,
                                const char *to)
{
    struct buffer out = {0};
    for (const char *at = text; *at;) {
        if ((at == text || at[-1] == ' ' || at[-1] == '\'') && text_starts(at, from)) {
            buffer_puts(&out, to);
            at += strlen(from);
        } else {
            buffer_putc(&out, *at++);
        }
    }
    return buffer_finish(&out, d->arena);
}

const char *draft_portable(struct draft *d, const char *text)
{
    static const char *const commands[] = {"shakedown note", "shakedown attest"};
    const char *folder = d->campaign->name, *name = d->model->folder;
    if (!text || !folder)
        return text;
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        text = replace_word(
            d, text, SAY(d, "%s %s ", commands[i], text_shell_quote(d->arena, folder)),
            SAY(d, "%s %s ", commands[i], name));
    text = replace_word(
        d, text, text_shell_quote(d->arena, path_join(d->arena, folder, CONTRACT_FILE)),
        path_join(d->arena, name, CONTRACT_FILE));
    return replace_word(d, text, path_join(d->arena, folder, ""), SAY(d, "%s/", name));
}

const char *draft_command(struct draft *d, const char *text)
{
    return text && text_starts(text, "shakedown ")
               ? writer_command(&d->writer, text, d->model->folder)
               : text;
}

const char *draft_hold(struct draft *d, const struct hold *hold)
{
    const char *reason = draft_portable(d, hold->reason);
    return hold->nodes.count ? SAY(d, "%s (%s)", reason, draft_hosts(d, &hold->nodes))
                             : reason;
}

int draft_stage(const struct gate_result *result)
{
    stage_set stages = result->gate->stages;
    const struct observation *seen = result->failures.count ? result->failures.items
                                     : result->has_worst    ? &result->worst
                                                            : NULL;
    /* A gate on collectives of any width shows only the width that was measured. */
    if (stages_single(stages) < 0 && seen && seen->labels) {
        int64_t nodes = labels_integer(seen->labels, "nodes", 0);
        if (nodes && (stages & STAGE_BIT(stage_of_collective(nodes))))
            return (int)stage_of_collective(nodes);
    }
    return stages ? __builtin_ctz(stages) : -1;
}

const char *draft_layer_owner(struct draft *d, const char *layer)
{
    const char *owner = pairs_get(&d->contract->owners, layer);
    return owner ? owner : SAY(d, "not named (%s)", layer);
}

const char *draft_owner(struct draft *d, const struct gate_result *result)
{
    int stage = draft_stage(result);
    const char *metric = result->failures.count ? result->failures.items[0].metric
                                                : result->gate->metric;
    const struct metric_info *info = metric ? metric_find(metric) : NULL;
    if (result->failures.count && result->failures.items->likely &&
        !result->gate->owner)
        return draft_layer_owner(d, result->failures.items->likely->layer);
    if (result->owner || stage < 0)
        return result->owner ? result->owner : "not named";
    return SAY(d, "not named (%s)",
               info && (info->flags & METRIC_SOFTWARE) && !gate_is_drift(result->gate)
                   ? "software"
                   : stage_table[stage].layer);
}

struct cell draft_gate_cell(struct draft *d, const struct gate_result *result)
{
    return (struct cell){result->gate->id, .link = model_gate_anchor(d->model, result)};
}

bool draft_is_hunt(const struct note *note)
{
    return note->attachment_sha256 && !note->id &&
           text_equal(note->attachment, "hunt.log");
}

struct cell draft_note_cell(struct draft *d, const struct note *note)
{
    if (!draft_is_hunt(note))
        return model_cite_cell(d->model, "journal.jsonl", (unsigned)note->sequence);
    struct buffer log = {0};
    struct error ignored;
    const char *file = path_join(d->arena, INPUTS_FOLDER, note->attachment_sha256),
               *path = path_join(d->arena, d->campaign->folder, file);
    unsigned lines = path_is_inside(file) && path_is_regular(path) &&
                             file_read(path, INPUT_LIMIT_BYTES, &log, &ignored) == 0
                         ? buffer_lines(&log)
                         : 0;
    buffer_release(&log);
    struct cell cell = model_cite_cell(d->model, file, lines ? lines : 1);
    cell.text = SAY(d, "%s (%.19s...)", note->attachment, file);
    return cell;
}

string_list draft_left_out(struct draft *d)
{
    string_list nodes = {0};
    struct map seen = {0};
    const struct cluster *cluster = &d->contract->cluster;
    VEC_EACH(node, &d->verdict->spared)
        map_put(d->arena, &seen, *node, d);
    VEC_EACH(note, &d->campaign->notes)
        for (size_t i = 0; note->kind == NOTE_LEAVE_OUT && i < note->nodes.count; i++) {
            const char *node = note->nodes.items[i];
            if (campaign_left_out(d->campaign, node) && !map_get(&seen, node) &&
                (!cluster->nodes.count || cluster_find(cluster, node)))
                VEC_PUSH(d->arena, &nodes, node);
            map_put(d->arena, &seen, node, d);
        }
    list_sort_unique(&nodes);
    return nodes;
}

/* From two times in ISO form, to the minute. */
static const char *window_text(struct draft *d, const char *first, const char *last)
{
    enum { DAY = 10, MINUTE = 16 };
    if (strlen(first) <= MINUTE || strlen(last) <= MINUTE || !text_ends(first, "Z") ||
        !text_ends(last, "Z"))
        return SAY(d, "%s to %s", first, last);
    const char *end = strncmp(first, last, MINUTE) == 0 ? ""
                      : strncmp(first, last, DAY) == 0
                          ? SAY(d, " to %.5s", last + DAY + 1)
                          : SAY(d, " to %.10s %.5s", last, last + DAY + 1);
    return SAY(d, "%.10s %.5s%s UTC", first, first + DAY + 1, end);
}

const char *draft_window(struct draft *d)
{
    const char *first = NULL, *last = NULL;
    VEC_EACH(entry, &d->campaign->attempts) {
        const struct attempt *attempt = *entry;
        if (attempt->stage_run->origin == ORIGIN_IMPORTED || !attempt->started)
            continue;
        const char *end = attempt->ended ? attempt->ended : attempt->started;
        first = first ? first : attempt->started;
        last = last && strcmp(last, end) > 0 ? last : end;
    }
    VEC_EACH(piece, &d->campaign->pieces)
        last = last && strcmp(last, piece->time) > 0 ? last : piece->time;
    return first ? window_text(d, first, last) : NULL;
}

string_list draft_details(struct draft *d, const char *key, const char *inner)
{
    string_list values = {0};
    VEC_EACH(run, &d->campaign->stage_runs)
        draft_add_once(d, &values,
                       inner
                           ? json_get_text(json_object_get((*run)->details, key), inner)
                           : json_get_text((*run)->details, key));
    return values;
}
