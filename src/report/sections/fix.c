/* SPDX-License-Identifier: Apache-2.0 */
/* The few things to fix, by cause. */

#include "base/text.h"
#include "report/sections/causes.h"

enum { OPEN_CARDS = 10, MOST_CARDS = 200, SHOWN_SENTENCES = 4, SHOWN_GATES = 5 };

static void add_field(struct draft *d, struct card *card, const char *name,
                      struct cell value)
{
    if (value.text && *value.text)
        VEC_PUSH(d->arena, &card->fields, (struct field){name, value});
}

/* A next step is a sentence or a command; one that is not known stays plain. */
static bool is_command(const char *step)
{
    static const char *const starts[] = {
        "sudo ", "shakedown ", "nvidia-smi", "amd-smi ", "dcgmi ",   "ibstat",
        "ibv_",  "lspci ",     "mlxlink ",   "ethtool ", "findmnt ", "python3 "};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_starts(step, starts[i]))
            return true;
    return false;
}

static void add_retest(struct draft *d, const cause_list *causes)
{
    bool any_repair = false;
    VEC_EACH(cause, causes)
        any_repair |= (*cause)->mark >= MARK_WARNING;
    if (any_repair)
        model_add_block(d->model, d->section, BLOCK_CODE,
                        "After each repair, record it and test again")
            ->text = SAY(d,
                         "shakedown note %s --repair --nodes LIST REMEDY\n"
                         "# Without --nodes if the repair was to no one node",
                         d->model->folder);
}

static struct card card_of(struct draft *d, const struct cause *cause, size_t number)
{
    struct card card = {SAY(d, "fix-%zu", number), cause->title, cause->mark,
                        cause->nodes};
    string_list ids = {0};
    VEC_EACH(result, &cause->gates)
        VEC_PUSH(d->arena, &ids, (*result)->gate->id);
    add_field(d, &card, cause->mark == MARK_UNTESTED ? "Why" : "What",
              (struct cell){draft_some(d, &cause->wrong, SHOWN_SENTENCES, "; "),
                            .origins = cause->origins});
    add_field(d, &card, "Place", (struct cell){cause->place});
    add_field(d, &card, "Owner", (struct cell){cause->owner});
    for (size_t i = 0; i < cause->next.count; i++)
        if (i < SHOWN_SENTENCES || i + 1 == cause->next.count)
            add_field(d, &card, i ? "Then" : "Next",
                      (struct cell){draft_command(d, cause->next.items[i]),
                                    .is_code = is_command(cause->next.items[i])});
    if (ids.count)
        add_field(
            d, &card, ids.count == 1 ? "Gate" : "Gates",
            (struct cell){draft_some(d, &ids, SHOWN_GATES, ", "),
                          .link = model_gate_anchor(d->model, cause->gates.items[0])});
    model_cite_value(d->model, cause->file, cause->line, cause->value);
    if (cause->file)
        add_field(d, &card, "Raw line",
                  model_cite_cell(d->model, cause->file, cause->line));
    else if (cause->note)
        add_field(d, &card, "Raw line", draft_note_cell(d, cause->note));
    return card;
}

static const char *reason_of(struct draft *d, const struct cause *cause)
{
    return cause->reason
               ? cause->reason
               : SAY(d, "%s%s", text_lower(arena_strndup(d->arena, cause->title, 1)),
                     cause->title + 1);
}

static void make(struct model *model, struct section *section)
{
    struct draft draft = draft_open(model, section), *d = &draft;
    cause_list causes = causes_find(d);
    struct block *block = NULL;
    first_screen_fill(d, causes.count ? reason_of(d, causes.items[0]) : NULL,
                      causes.count ? causes.count - 1 : 0);
    if (!causes.count)
        draft_text(
            d, NULL,
            d->verdict->spared.count
                ? SAY(d,
                      "There is nothing to fix on the accepted nodes. Spares stand "
                      "in for %s, which this verdict does not accept.",
                      draft_hosts(d, &d->verdict->spared))
                : "There is nothing to fix.");
    for (size_t i = 0; i < causes.count && i < MOST_CARDS; i++) {
        if (i == 0 || i == OPEN_CARDS) {
            block = model_add_block(
                model, section, BLOCK_CARDS,
                i ? SAY(d, "%zu more to fix", causes.count - OPEN_CARDS) : NULL);
            block->is_folded = i > 0;
            block->omitted =
                i && causes.count > MOST_CARDS ? causes.count - MOST_CARDS : 0;
        }
        VEC_PUSH(d->arena, &block->cards, card_of(d, causes.items[i], i + 1));
    }
    add_retest(d, &causes);
    gates_reserve_excerpts(d);
}

const struct section_maker section_fix = {"fix", "What to fix", make};
