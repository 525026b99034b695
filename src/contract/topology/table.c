/* SPDX-License-Identifier: Apache-2.0 */
/* A topology as CSV: node, rail, leaf and rack. */

#include <string.h>
#include <strings.h>

#include "base/csv.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "contract/topology/formats.h"
#include "evidence/catalogue.h"

enum column { NODE, RAIL, LEAF, RACK, COLUMNS };
static const char *const column_names[] = {"node", "rail", "leaf", "rack", NULL};

static int read_header(const struct csv *csv, size_t *at, struct error *err)
{
    for (int column = 0; column < COLUMNS; column++)
        at[column] = SIZE_MAX;
    for (size_t i = 0; i < csv->count; i++) {
        int column = text_index(text_lower(csv->cells[i]), column_names);
        if (column >= 0 && at[column] != SIZE_MAX)
            return error_set(err, "the column '%s' appears twice", csv->cells[i]);
        if (column >= 0)
            at[column] = i;
    }
    /* Under a misspelt heading, each rail would be taken for the whole node. */
    for (size_t i = 0; at[RAIL] == SIZE_MAX && i < csv->count; i++)
        if (strstr(csv->cells[i], "rail"))
            return error_set(err, "the column '%s' must be named 'rail'",
                             csv->cells[i]);
    return 0;
}

static int add_node(struct arena *arena, const char *node, const char *const *cells,
                    struct topology *topology, struct error *err)
{
    const struct topology_port *before = topology_port(topology, node, cells[RAIL]);
    const char *rack = topology_rack(topology, node);
    if (before && strcmp(before->leaf, cells[LEAF]) != 0)
        return error_set(err, "%s%s%s is on both %s and %s", node,
                         cells[RAIL] ? " rail " : "", cells[RAIL] ? cells[RAIL] : "",
                         before->leaf, cells[LEAF]);
    if (rack && cells[RACK] && strcmp(rack, cells[RACK]) != 0)
        return error_set(err, "%s is in both rack %s and rack %s", node, rack,
                         cells[RACK]);
    topology_add(arena, topology,
                 (struct topology_port){node, cells[RAIL], cells[LEAF]});
    if (cells[RACK])
        topology_set_rack(arena, topology, node, cells[RACK]);
    return 0;
}

static int read_row(struct arena *arena, const struct csv *csv, const size_t *at,
                    struct topology *topology, struct error *err)
{
    const char *cells[COLUMNS];
    string_list nodes = {0};
    for (int i = 0; i < COLUMNS; i++)
        cells[i] = at[i] < csv->count && *csv->cells[at[i]] ? csv->cells[at[i]] : NULL;
    if (!cells[NODE] || !cells[LEAF])
        return error_set(err, "the row has no %s", cells[NODE] ? "leaf" : "node");
    if (!strcasecmp(cells[NODE], "node") && !strcasecmp(cells[LEAF], "leaf"))
        return 0; /* two tables, one after the other */
    if (cells[RAIL])
        cells[RAIL] = label_normalize(arena, "rail", cells[RAIL], err);
    if (!strpbrk(cells[NODE], "[], "))
        return add_node(arena, cells[NODE], cells, topology, err);
    if (hostlist_expand(arena, cells[NODE], &nodes, err) < 0)
        return -1;
    VEC_EACH(node, &nodes)
        if (add_node(arena, *node, cells, topology, err) < 0)
            return -1;
    return 0;
}

int table_parse(struct arena *arena, const char *file, const char *text,
                struct topology *topology, struct error *err)
{
    static const char *const needed[] = {"node", "leaf", NULL};
    struct csv csv;
    size_t at[COLUMNS] = {0};
    if (!csv_find_header(&csv, arena_strdup(arena, text), needed))
        return 0;
    int more = csv_next(&csv, err) < 0 || read_header(&csv, at, err) < 0 ? -1 : 1;
    size_t width = csv.count;
    while (more > 0 && (more = csv_next(&csv, err)) > 0)
        if (!csv_is_comment(&csv, at[NODE], width) &&
            (read_row(arena, &csv, at, topology, err) < 0 ||
             topology_check_size(topology->ports.count, err) < 0))
            more = -1;
    return more < 0 ? error_wrap(err, "%s:%u", file, csv.line) : 1;
}
