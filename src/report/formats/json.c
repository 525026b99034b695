/* SPDX-License-Identifier: Apache-2.0 */
/* The report as JSON: the verdict's own fields, and the model under `report`. */

#include <math.h>

#include "report/model.h"
#include "report/report.h"

static const char *const block_names[] = {
    "text", "code", "fields", "table", "cards", "map", "heat-map", "chart", "timeline"};

static json_t *add_object(json_t *array)
{
    json_t *json = json_object();
    json_array_append_new(array, json);
    return json;
}

static void put_figure(json_t *json, const char *key, double value)
{
    if (isfinite(value))
        json_put_number(json, key, value);
}

static void put_list(json_t *json, const char *key, const string_list *list)
{
    if (list->count)
        json_object_set_new(json, key, json_text_list(list));
}

static void put_origins(json_t *json, unsigned origins)
{
    json_t *names = origins ? json_put_array(json, "origins") : NULL;
    for (int i = 0; names && origin_names[i]; i++)
        if (origins & 1U << i)
            json_array_append_new(names, json_text(origin_names[i]));
}

static void put_marks(json_t *json, enum mark mark, const char *detail,
                      const char *link)
{
    json_put_text(json, "mark", mark ? mark_names[mark] : NULL);
    json_put_text(json, "detail", detail);
    json_put_text(json, "link", link);
}

static void put_cell(json_t *json, const struct cell *cell)
{
    json_put_text(json, "text", cell->text ? cell->text : "");
    put_marks(json, cell->mark, cell->detail, cell->link);
    put_origins(json, cell->origins);
}

static void put_fields(json_t *json, const char *key, const struct field *fields,
                       size_t count)
{
    json_t *array = json_put_array(json, key);
    for (size_t i = 0; i < count; i++) {
        json_t *entry = add_object(array);
        json_put_text(entry, "name", fields[i].name);
        put_cell(entry, &fields[i].value);
    }
}

static void put_table(json_t *json, const struct table *table)
{
    put_list(json, "columns", &table->columns);
    json_t *rows = json_put_array(json, "rows");
    VEC_EACH(row, &table->rows) {
        json_t *entry = add_object(rows), *cells = json_put_array(entry, "cells");
        json_put_text(entry, "anchor", row->anchor);
        put_list(entry, "nodes", &row->nodes);
        for (size_t i = 0; i < row->cells.count; i++)
            put_cell(add_object(cells), &row->cells.items[i]);
    }
}

static void put_cards(json_t *json, const struct block *block)
{
    json_t *cards = json_put_array(json, "cards");
    VEC_EACH(card, &block->cards) {
        json_t *entry = add_object(cards);
        json_put_text(entry, "anchor", card->anchor);
        json_put_text(entry, "title", card->title);
        put_marks(entry, card->mark, NULL, NULL);
        put_list(entry, "nodes", &card->nodes);
        put_fields(entry, "fields", card->fields.items, card->fields.count);
    }
}

static void put_map(json_t *json, const struct block *block)
{
    json_t *groups = json_put_array(json, "groups");
    VEC_EACH(group, &block->map) {
        json_t *entry = add_object(groups), *tiles = json_put_array(entry, "tiles");
        json_put_text(entry, "outer", group->outer);
        json_put_text(entry, "name", group->name);
        for (size_t i = 0; i < group->tiles.count; i++) {
            const struct tile *tile = &group->tiles.items[i];
            json_t *own = add_object(tiles);
            json_put_text(own, "name", tile->name);
            put_marks(own, tile->mark, tile->detail, tile->link);
        }
    }
}

static void put_heat_map(json_t *json, const struct heat_map *map)
{
    json_put_text(json, "unit", map->unit);
    put_figure(json, "floor", map->floor);
    put_figure(json, "ceiling", map->ceiling);
    put_list(json, "rows", &map->rows);
    put_list(json, "columns", &map->columns);
    json_t *spots = json_put_array(json, "spots");
    VEC_EACH(spot, &map->spots) {
        json_t *entry = add_object(spots);
        json_put_number(entry, "row", spot->row);
        json_put_number(entry, "column", spot->column);
        put_figure(entry, "value", spot->value);
        put_marks(entry, spot->mark, spot->detail, spot->link);
    }
}

static void put_axis(json_t *json, const char *key, const struct axis *axis)
{
    json_t *entry = json_object();
    json_put_text(entry, "title", axis->title);
    json_put_text(entry, "unit", axis->unit);
    json_object_set_new(json, key, entry);
}

static void put_chart(json_t *json, const struct chart *chart)
{
    static const char *const kinds[] = {"measured", "baseline", "floor", "ceiling"};
    put_axis(json, "x", &chart->x);
    put_axis(json, "y", &chart->y);
    json_t *lines = json_put_array(json, "lines");
    VEC_EACH(line, &chart->lines) {
        json_t *entry = add_object(lines), *points = json_put_array(entry, "points");
        json_put_text(entry, "name", line->name);
        json_put_text(entry, "kind", kinds[line->kind]);
        for (size_t i = 0; i < line->points.count; i++) {
            const struct point *point = &line->points.items[i];
            json_t *own = add_object(points);
            put_figure(own, "x", point->x);
            put_figure(own, "y", point->y);
            put_figure(own, "low", point->low);
            put_figure(own, "high", point->high);
            put_marks(own, point->mark, point->detail, point->link);
        }
    }
}

static void put_block(json_t *json, const struct block *block)
{
    json_put_text(json, "kind", block_names[block->kind]);
    json_put_text(json, "title", block->title);
    json_put_text(json, "text", block->text);
    put_origins(json, block->origins);
    if (block->omitted)
        json_put_number(json, "omitted", (double)block->omitted);
    if (block->kind == BLOCK_FIELDS)
        put_fields(json, "fields", block->fields.items, block->fields.count);
    else if (block->kind == BLOCK_TABLE || block->kind == BLOCK_TIMELINE)
        put_table(json, &block->table);
    else if (block->kind == BLOCK_CARDS)
        put_cards(json, block);
    else if (block->kind == BLOCK_MAP)
        put_map(json, block);
    else if (block->kind == BLOCK_HEAT_MAP)
        put_heat_map(json, &block->heat_map);
    else if (block->kind == BLOCK_CHART)
        put_chart(json, &block->chart);
}

static void write_json(struct buffer *out, const struct model *model)
{
    json_t *json = report_json(model->verdict), *report = json_object();
    json_object_set_new(json, "report", report);
    json_put_text(report, "headline", model->headline);
    json_put_text(report, "scope", model->scope);
    put_fields(report, "facts", model->facts.items, model->facts.count);
    json_t *sections = json_put_array(report, "sections"),
           *excerpts = json_put_array(report, "excerpts");
    VEC_EACH(section, &model->sections) {
        json_t *entry = add_object(sections);
        json_put_text(entry, "anchor", section->anchor);
        json_put_text(entry, "title", section->title);
        json_t *blocks = json_put_array(entry, "blocks");
        for (size_t i = 0; i < section->blocks.count; i++)
            put_block(add_object(blocks), section->blocks.items[i]);
    }
    VEC_EACH(excerpt, &model->excerpts) {
        json_t *entry = add_object(excerpts);
        json_put_text(entry, "anchor", excerpt->anchor);
        json_put_text(entry, "file", excerpt->file);
        json_put_number(entry, "first", excerpt->first);
        json_put_number(entry, "cited", excerpt->cited);
        put_list(entry, "lines", &excerpt->lines);
    }
    json_add_line(out, json);
    buffer_putc(out, '\n');
    json_decref(json);
}

const struct report_format format_json = {"json", ".json", write_json};
