/* SPDX-License-Identifier: Apache-2.0
 * The section on the storage: its paths, their latency, and figures to plan with. */
#include "report/sections/figures/common.h"
#include "report/sections/figures/services.h"

enum { MOST_OF_A_KIND = 6 };

#define WRITE "Checkpoint write"
#define READ "Data loaders"
#define METADATA "Small files"
#define KV "KV cache"

static const char *in_words(struct showcase *s, const char *key, const char *value)
{
    double bytes;
    if (text_equal(key, "block") && number_parse(value, &bytes))
        return SAY(s->d, "%s blocks", bytes_format(s->d->arena, bytes));
    if (text_equal(key, "nodes"))
        return SAY(s->d, "%s node%s", value, text_equal(value, "1") ? "" : "s");
    if (text_equal(key, "concurrency"))
        return SAY(s->d, "%s at once", value);
    if (text_equal(key, "page_cache"))
        return SAY(s->d, "page cache %s", value);
    if (text_equal(key, "percentile"))
        return SAY(s->d, "p%s", value);
    return text_equal(key, "folder") ? SAY(s->d, "%s folder", value) : value;
}

/* "fio, cold, 1 MiB blocks"; those conditions that `others` do not share. */
static const char *storage_conditions(struct showcase *s,
                                      const struct service_figure *figure,
                                      const service_list *others)
{
    static const char *const always[] = {"op", "cache", "folder", NULL},
                             *const telling[] = {"test",     "job",   "pattern",
                                                 "block",    "nodes", "concurrency",
                                                 "protocol", "party", NULL};
    string_list words = {0};
    bool is_ours = text_equal(figure->run->format, "storage");
    draft_add_once(s->d, &words, is_ours ? NULL : figure->run->format);
    for (const char *const *key = always; *key; key++)
        if (showcase_label(figure, *key))
            draft_add_once(s->d, &words,
                           in_words(s, *key, showcase_label(figure, *key)));
    for (const char *const *key = telling; *key; key++) {
        const char *value = showcase_label(figure, *key);
        bool differs =
            !is_ours && (text_equal(*key, "block") || text_equal(*key, "pattern"));
        VEC_EACH(other, others)
            differs |= showcase_label(*other, *key) != value &&
                       text_equal((*other)->run->format, figure->run->format);
        if (value && differs)
            draft_add_once(s->d, &words, in_words(s, *key, value));
    }
    if (text_equal(showcase_label(figure, "page_cache"), "included"))
        draft_add_once(s->d, &words, "through the page cache");
    if (!is_ours)
        draft_add_once(s->d, &words, showcase_label(figure, "node"));
    return text_join(s->d->arena, &words, ", ");
}

static bool has_missed(const struct service_figure *figure)
{
    return figure->state >= READING_WAIVED;
}

/* Those that miss a gate, and then others while there is room; in their order. */
static service_list few_of(struct showcase *s, const service_list *all, size_t *omitted)
{
    service_list few = {0};
    size_t misses = 0, others = 0;
    VEC_EACH(figure, all)
        others += has_missed(*figure);
    VEC_EACH(figure, all)
        if ((has_missed(*figure) ? misses++ : others++) < MOST_OF_A_KIND)
            VEC_PUSH(s->d->arena, &few, *figure);
    *omitted += all->count - few.count;
    return few;
}

/* Someone's benchmark need not have stood for a checkpoint or a loader. */
static const char *path_of(const struct service_figure *figure, const char *path)
{
    if (figure->run->origin != ORIGIN_IMPORTED ||
        text_equal(figure->run->format, "storage"))
        return path;
    return text_equal(path, WRITE) ? "Writes" : text_equal(path, READ) ? "Reads" : path;
}

static void add_figures(struct showcase *s, struct block *table, const char *path,
                        const char *name, const service_list *all)
{
    service_list few = few_of(s, all, &table->omitted);
    VEC_EACH(figure, &few) {
        const char *conditions = storage_conditions(s, *figure, all);
        draft_row(s->d, table, NULL,
                  (struct cell[]){
                      {path_of(*figure, path)},
                      {*conditions ? SAY(s->d, "%s (%s)", name, conditions) : name},
                      showcase_value(s, *figure),
                      showcase_limit(s, *figure)});
    }
}

/* Of our own eight rates, a report needs those with a limit, or else the creations. */
static bool is_minor(const struct service_figure *figure)
{
    return text_equal(figure->run->format, "storage") && !figure->result &&
           (text_equal(figure->record.metric, "storage.metadata_rate")
                ? !text_equal(showcase_label(figure, "op"), "create") &&
                      !text_equal(showcase_label(figure, "op"), "stat")
                : text_equal(showcase_label(figure, "cache"), "warm") &&
                      text_equal(figure->record.metric, "storage.gpu_read"));
}

static void add_paths(struct showcase *s)
{
    static const struct {
        const char *path, *metric, *name, *test;
    } rows[] = {
        {WRITE, "storage.write", "Rate"},
        {WRITE, "storage.write_time", "Time of the burst"},
        {WRITE, "storage.wrong", "Wrong pages read back", "write"},
        {READ, "storage.read", "Rate"},
        {READ, "storage.gpu_read", "For each GPU of the slowest node"},
        {READ, "storage.decline", "Loss of rate over the run", "read"},
        {READ, "storage.accelerator_utilization", "Accelerators that had data"},
        {METADATA, "storage.metadata_rate", "Rate"},
        {KV, "storage.iops", "Requests", "kv"},
        {KV, "storage.decline", "Loss of rate over the run", "kv"},
        {"Blocks", "storage.iops", "Requests", ""},
        {"IO500", "storage.io500_score", "Score"},
        {"IO500", "storage.io500_bandwidth", "Bandwidth score"},
        {"IO500", "storage.io500_metadata", "Metadata score"},
        {"Retrieval", "retrieval.recall", "Recall"},
    };
    struct block *table = draft_table(
        s->d, "The paths", "Each is loaded and judged apart from the others.",
        "Path|Figure|Result|Limit");
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        service_list all = showcase_select(s, &s->figures, rows[i].metric, NULL, NULL),
                     shown = {0};
        VEC_EACH(figure, &all) {
            const char *test = showcase_label(*figure, "test");
            if (!is_minor(*figure) &&
                (!rows[i].test || text_equal(rows[i].test, test ? test : "")))
                VEC_PUSH(s->d->arena, &shown, *figure);
        }
        add_figures(s, table, rows[i].path, rows[i].name, &shown);
    }
    draft_drop_if_empty(s->d);
}

static bool is_same_but_for_tail(const struct service_figure *a,
                                 const struct service_figure *b)
{
    VEC_EACH(label, a->conditions)
        if (!text_equal(label->key, "percentile") &&
            labels_get(b->conditions, label->key) != label->value)
            return false;
    return a->record.metric == b->record.metric &&
           a->conditions->count == b->conditions->count &&
           showcase_label(a, "node") == showcase_label(b, "node");
}

static void add_tail(struct showcase *s, struct block *table, const service_list *all,
                     const struct service_figure *first, const service_list *firsts)
{
    static const char *const tails[] = {"50", "99", "99.9", NULL};
    const char *conditions = storage_conditions(s, first, firsts);
    struct cell cells[5] = {{text_starts(first->record.metric, "retrieval.")
                                 ? "Vector queries"
                             : text_equal(showcase_label(first, "test"), "kv")
                                 ? SAY(s->d, KV " (%s)", conditions)
                                 : conditions}};
    string_list limits = {0};
    VEC_EACH(figure, all) {
        const char *percentile = showcase_label(*figure, "percentile");
        int tail = text_index(percentile, tails);
        if (tail < 0 || !is_same_but_for_tail(first, *figure))
            continue;
        cells[1 + tail] = showcase_value(s, *figure);
        if (!(*figure)->result)
            continue;
        cells[4] = showcase_limit(s, *figure);
        VEC_PUSH(s->d->arena, &limits, SAY(s->d, "p%s %s", percentile, cells[4].text));
    }
    cells[4].text = text_join(s->d->arena, &limits, "; ");
    draft_row(s->d, table, NULL, cells);
}

static void add_tails(struct showcase *s)
{
    service_list all = {0};
    VEC_EACH(figure, &s->figures)
        if (text_ends((*figure)->record.metric, ".latency"))
            VEC_PUSH(s->d->arena, &all, *figure);
    service_list firsts = showcase_select(s, &all, NULL, "percentile", "99");
    struct block *table =
        draft_table(s->d, "Latency", NULL, "Requests|Median|p99|p99.9|Limit");
    service_list few = few_of(s, &firsts, &table->omitted);
    VEC_EACH(first, &few)
        add_tail(s, table, &all, *first, &firsts);
    draft_drop_if_empty(s->d);
}

static void add_access(struct showcase *s, struct block *block)
{
    static const struct label ways[] = {
        {"direct", "direct I/O"},
        {"evicted", "not direct; files were dropped from the node's cache"},
        {"cached", "not direct; through the node's cache"}};
    service_list all = showcase_select(s, &s->figures, "storage.access", NULL, NULL);
    string_list parts = {0};
    bool is_direct = true;
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        string_list paths = {0};
        VEC_EACH(figure, &all)
            if (text_equal((*figure)->record.text, ways[i].key))
                draft_add_once(s->d, &paths, showcase_label(*figure, "test"));
        if (paths.count)
            VEC_PUSH(s->d->arena, &parts,
                     SAY(s->d, "%s (%s)", ways[i].value,
                         text_join(s->d->arena, &paths, ", ")));
        is_direct &= !i || !paths.count;
    }
    draft_field(s->d, block, "Access",
                (struct cell){text_join(s->d->arena, &parts, "; "),
                              is_direct ? MARK_NONE : MARK_WARNING});
}

static void add_planning(struct showcase *s)
{
    static const struct label facts[] = {{"storage.checkpoint_size", "Checkpoint"},
                                         {"storage.dataset_size", "Dataset"},
                                         {"storage.passes", "Passes over it"},
                                         {"storage.fullness", "File system in use"}};
    struct block *block =
        model_add_block(s->d->model, s->d->section, BLOCK_FIELDS, "For planning");
    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        const struct service_figure *largest = NULL;
        VEC_EACH(figure, &s->figures)
            if (text_equal((*figure)->record.metric, facts[i].key) &&
                (!largest || (*figure)->record.number > largest->record.number))
                largest = *figure;
        struct cell cell = showcase_value(s, largest);
        block->origins |= cell.origins;
        draft_field(s->d, block, facts[i].value, cell);
    }
    service_list reads =
        showcase_select(s, &s->figures, "storage.read", "cache", "cold");
    const struct service_figure *read = showcase_find(&reads, NULL, "test", "read");
    int64_t nodes = read ? labels_integer(read->record.labels, "nodes", 0) : 0;
    if (nodes > 0 && read->record.kind == VALUE_NUMBER && read->run->status == RUN_OK)
        draft_field(
            s->d, block, "Cold reads of a node",
            (struct cell){SAY(s->d, "%s on average, with %s reading",
                              showcase_amount(s, read->record.unit,
                                              read->record.number / (double)nodes),
                              draft_count(s->d, (size_t)nodes, "node")),
                          .origins = 1U << read->run->origin});
    add_access(s, block);
    draft_drop_if_empty(s->d);
}

static void make(struct model *model, struct section *section)
{
    struct draft draft = draft_open(model, section);
    struct showcase s = showcase_open(&draft, STAGE_STORAGE);
    add_paths(&s);
    storage_add_courses(&s);
    storage_add_slowest(&s);
    add_tails(&s);
    add_planning(&s);
    if (section->blocks.count)
        showcase_add_untold(&s);
    showcase_close(&s);
}

const struct section_maker section_storage = {"storage", "Storage", make};
