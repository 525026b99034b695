/* SPDX-License-Identifier: Apache-2.0
 * A sampler's wide rows. A day of a large cluster has ten million and more. */
#include <math.h>

#include "tools/soak/book.h"

enum { MOST_DIGITS = 18, NO_SERIES = -1 };

struct row {
    int64_t ms, part, values[COLUMNS];
    unsigned known, line;
    double at_s;
    size_t bin;
};

struct counter {
    int column, series;
    bool has_incidents;
    const char *name;
};
static const struct counter counters[PART_KINDS][6] = {
    {{G_CORRECTED, GPU_CORRECTED, true, "correctable ECC errors"},
     {G_UNCORRECTED, NO_SERIES, true, "uncorrectable ECC errors"},
     {G_LINK_ERRORS, GPU_LINK_ERRORS, true, "link errors"}},
    {{P_FLAPS, PORT_FLAPS, true, "flaps"},
     {P_BIT_ERRORS, PORT_ERRORS, true, "bit errors"},
     {P_ERRORS, PORT_ERRORS, true, "errors"},
     {P_WAITS, PORT_WAITS},
     {P_RESENT, PORT_RESENT}}};

/* A row that lacks one of these, although its part has shown it, is no sample. */
static const unsigned essential[PART_KINDS] = {BIT(G_CLOCK) | BIT(G_TEMPERATURE) |
                                                   BIT(G_THROTTLE) | BIT(G_UNCORRECTED),
                                               BIT(P_UP) | BIT(P_FLAPS), BIT(H_MEMORY)};

/* A blank and a number, or -1 for a dash. Returns what follows, or NULL. */
static const char *scan_value(const char *at, int64_t *value)
{
    if (*at++ != ' ')
        return NULL;
    const char *first = at;
    uint64_t number = 0;
    while ((unsigned)(*at - '0') < 10)
        number = number * 10 + (unsigned)(*at++ - '0');
    /* No counter gets that far; it is some driver's way to say that it has none. */
    *value = at == first || at - first > MOST_DIGITS ? -1 : (int64_t)number;
    return at > first ? at : *at == '-' ? at + 1 : NULL;
}

static bool scan_row(const struct soak_member *member, enum part_kind kind,
                     const char *at, struct row *row)
{
    if (!(at = scan_value(at + 1, &row->ms)) || !(at = scan_value(at, &row->part)))
        return false;
    for (int column = 0; column < COLUMNS; column++)
        row->values[column] = -1;
    for (int i = 0; i < member->widths[kind]; i++) {
        int64_t value;
        int column = (int)member->columns[kind][i];
        if (!(at = scan_value(at, &value)))
            return false;
        if (column >= 0 && value >= 0) {
            row->values[column] = value;
            row->known |= BIT(column);
        }
    }
    return at[*at == '\r'] == '\n' && row->ms >= 0 && row->part >= 0;
}

static void see_time(struct soak_account *account, struct soak_node *node,
                     struct soak_part *part, const struct row *row)
{
    double patience_s = part_patience_s(account, part);
    bool follows = part->last_ms >= 0 && row->at_s - part->last_s <= patience_s &&
                   (double)(row->ms - part->last_ms) / 1e3 <= patience_s;
    if (!follows && part->is_expected)
        spans_add(account->arena, &node->holes,
                  (struct span){fmax(part->last_s, node->leg->fresh_s), row->at_s},
                  MOST_HOLES);
    part->last_ms = row->ms;
    part->last_s = row->at_s;
    if (!(node->sampled_s > row->at_s))
        node->sampled_s = row->at_s;
}

/* What a counter had seen since the last sample is lost with it. */
static void see_reset(struct soak_account *account, struct soak_node *node,
                      const struct soak_part *part, const struct counter *counter,
                      const struct row *row)
{
    struct arena scratch = {0};
    account_remark(account, SEVERITY_P2, node->name, row->line,
                   "the counter of %s of %s was reset without a reboot, so some may "
                   "be uncounted",
                   counter->name, part_name(&scratch, part));
    arena_release(&scratch);
    if (part->is_expected && (essential[part->kind] & BIT(counter->column)))
        spans_add(account->arena, &node->holes,
                  (struct span){part->values_s[counter->column], row->at_s},
                  MOST_HOLES);
}

static int64_t rise_of(struct soak_account *account, struct soak_node *node,
                       const struct soak_part *part, const struct counter *counter,
                       const struct row *row)
{
    int64_t before = part->values[counter->column], now = row->values[counter->column];
    if (before < 0 || now < 0)
        return 0;
    if (now >= before)
        return now - before;
    if (counter->name && !(part->may_fall & BIT(counter->column)))
        see_reset(account, node, part, counter, row);
    return now;
}

/* A link that is found down has flapped, whenever its counter may say so. */
static int64_t flaps_of(struct soak_part *part, int64_t rise, const struct row *row)
{
    int64_t known = rise < part->early_flaps ? rise : part->early_flaps;
    bool went_down = part->values[P_UP] > 0 && row->values[P_UP] == 0;
    part->early_flaps -= known;
    rise -= known;
    if (part->values[P_UP] > 0)
        part->early_flaps = went_down && !rise;
    return went_down && !rise ? 1 : rise;
}

/* No planned fault makes memory fail. */
static const char *excuse_of(const struct soak_account *account,
                             const struct soak_node *node, const struct soak_part *part,
                             int column, struct span span)
{
    return part->gpu && column == G_UNCORRECTED
               ? NULL
               : account_planned_throughout(account, node->name, span,
                                            part_patience_s(account, part));
}

static void see_counter(struct soak_account *account, struct soak_node *node,
                        struct soak_part *part, const struct counter *counter,
                        const struct row *row)
{
    int column = counter->column;
    int64_t rise = rise_of(account, node, part, counter, row);
    if (part->port && column == P_FLAPS)
        rise = flaps_of(part, rise, row);
    if (!rise && !(row->known & BIT(column)))
        return;
    if (rise && counter->has_incidents) {
        double from_s =
            fmin(part->values_s[part->values[column] < 0 ? P_UP : column], row->at_s);
        const char *planned =
            excuse_of(account, node, part, column, (struct span){from_s, row->at_s});
        part->is_down_counted |= part->port && column == P_FLAPS && !planned;
        incident_add(account->arena, &part->incidents[column],
                     (struct incident){from_s, row->at_s, (double)rise, row->line,
                                       .planned = planned});
        rise = planned && part->gpu ? 0 : rise;
    }
    if (counter->series == NO_SERIES)
        return;
    float *bin = &part->series[counter->series].bins[row->bin];
    *bin = (isnan(*bin) ? 0 : *bin) + (float)rise;
}

/* A link that is down under load counts once, even if nobody saw it go down: before the
 * first sample, in a reboot, or in a planned fault that is over. */
static void see_link(struct soak_account *account, const struct soak_node *node,
                     struct soak_part *part, const struct row *row)
{
    part->is_down_counted &= row->values[P_UP] <= 0;
    if (row->values[P_UP] != 0 || part->is_down_counted || !part->is_expected ||
        !(part->seen & BIT(P_FLAPS)) || !load_is_warm(account, row->at_s) ||
        account_planned(account, node->name, row->at_s - part_patience_s(account, part),
                        row->at_s))
        return;
    part->is_down_counted = true;
    incident_add(account->arena, &part->incidents[P_FLAPS],
                 (struct incident){row->at_s, row->at_s, 1, row->line});
}

static float level_of(const struct row *row, int column)
{
    return row->values[column] < 0 ? NAN : (float)row->values[column];
}

static void see_gpu(const struct soak_account *account, const struct soak_node *node,
                    struct soak_part *part, const struct row *row)
{
    bool has_reasons = (row->known & BIT(G_THROTTLE)) &&
                       !account_planned(account, node->name, row->at_s, row->at_s),
         is_slowed =
             has_reasons && (row->values[G_THROTTLE] & THROTTLED_BY_HEAT_OR_BRAKE);
    part->levels[GPU_CLOCK] = level_of(row, G_CLOCK);
    part->levels[GPU_TEMPERATURE] = level_of(row, G_TEMPERATURE);
    part->levels[GPU_POWER] = level_of(row, G_POWER);
    part->levels[GPU_THROTTLED] = has_reasons ? 100.0F * (float)is_slowed : NAN;
    part->levels[GPU_MEMORY] = level_of(row, G_MEMORY);
    part->samples += has_reasons;
    part->throttled += is_slowed;
    if (is_slowed && !part->throttled_line)
        part->throttled_line = row->line;
    if ((row->known & BIT(G_TEMPERATURE)) &&
        !(part->hottest >= (double)row->values[G_TEMPERATURE])) {
        part->hottest = (double)row->values[G_TEMPERATURE];
        part->hottest_line = row->line;
    }
}

static void see_port(struct soak_part *part, const struct row *row)
{
    int64_t sent_kb = row->values[P_SENT] - part->values[P_SENT];
    double seconds = row->at_s - part->values_s[P_SENT];
    part->was_up |= row->values[P_UP] != 0;
    part->levels[PORT_RATE] = level_of(row, P_RATE);
    part->levels[PORT_TRAFFIC] = part->values[P_SENT] >= 0 && sent_kb >= 0 &&
                                         seconds > 0 && !isnan(part->levels_s)
                                     ? (float)((double)sent_kb * 8 / 1e3 / seconds)
                                     : NAN;
    if (part->values[P_BIT_ERRORS] >= 0 && row->values[P_BIT_ERRORS] >= 0 &&
        row->values[P_RATE] > 0 && row->values[P_UP] != 0)
        part->bits += (double)row->values[P_RATE] * 1e6 *
                      fmax(0, row->at_s - part->values_s[P_BIT_ERRORS]);
}

/* A load that holds nothing was not found. */
static float mebibytes_of(const struct row *row, int column)
{
    return row->values[column] > 0 ? level_of(row, column) / 1024 : NAN;
}

static void see_host(struct soak_part *part, const struct row *row)
{
    part->levels[NODE_MEMORY] = mebibytes_of(row, H_LOAD_MEMORY);
    part->levels[NODE_ALL_MEMORY] = mebibytes_of(row, H_LOAD_TOTAL);
}

static void see_levels(struct soak_account *account, const struct soak_node *node,
                       struct soak_part *part, const struct row *row)
{
    if (load_is_warm(account, part->levels_s) && part->levels_s <= row->at_s) {
        size_t bin = account_bin(account, part->levels_s);
        for (int i = 0; i < part_levels[part->kind]; i++)
            level_add(&part->series[i], &part->weights[i], bin, part->levels[i]);
    }
    if (part->gpu)
        see_gpu(account, node, part, row);
    else if (part->port)
        see_port(part, row);
    else
        see_host(part, row);
    part->levels_s = row->at_s;
}

bool row_take(struct soak_account *account, struct soak_member *member,
              enum part_kind kind, const struct piece_line *line)
{
    struct row row = {.line = line->number};
    if (!member->has_columns || !scan_row(member, kind, line->text, &row) ||
        (size_t)row.part >= member->parts[kind].count)
        return false;
    struct soak_node *node = member->node;
    struct soak_part *part = member->parts[kind].items[row.part];
    if (!part || row.ms < part->last_ms)
        return true;
    row.at_s = member_time(account, member, (double)row.ms, line);
    row.bin = account_bin(account, row.at_s);
    /* The rows before one of these first showed were no samples either. */
    if ((row.known & ~part->seen & essential[kind]) && part->seen && part->is_expected)
        spans_add(account->arena, &node->holes, (struct span){0, row.at_s}, MOST_HOLES);
    part->seen |= row.known;
    part->lacking = part->seen & ~row.known;
    part->line = row.line;
    if (row.known && !(part->lacking & essential[kind]))
        see_time(account, node, part, &row);
    see_levels(account, node, part, &row);
    for (const struct counter *counter = counters[kind]; counter->column; counter++)
        see_counter(account, node, part, counter, &row);
    if (part->port)
        see_link(account, node, part, &row);
    for (int column = 0; column < COLUMNS; column++) {
        if (row.known & BIT(column)) {
            part->values[column] = row.values[column];
            part->values_s[column] = row.at_s;
        }
    }
    part->may_fall &= ~row.known;
    return true;
}
