/* SPDX-License-Identifier: Apache-2.0 */
#include "contract/topology/survey.h"

#include <string.h>

#include "base/decode.h"
#include "base/files.h"
#include "base/text.h"
#include "contract/topology/formats.h"

/* A dump may be pasted with pdsh's prefix, or that of srun --label. */
static const char *without_prefix(enum dump_format format, const char *line,
                                  size_t *prefix)
{
    size_t word = strcspn(line, " \t");
    if (!*prefix && word > 1 && line[word - 1] == ':' &&
        dump_knows_line(format, line + word))
        *prefix = word;
    return *prefix && word == *prefix && line[word - 1] == ':' ? line + word : line;
}

static void add_plugs(struct arena *arena, const struct wiring *wiring,
                      struct survey *survey)
{
    VEC_EACH(entry, &wiring->cables) {
        const struct cable *cable = *entry;
        const struct fabric_part *host = cable->ends[1];
        if (cable->ends[0]->kind != PART_SWITCH || host->kind != PART_ADAPTER)
            continue;
        VEC_PUSH(arena, &survey->plugs,
                 (struct plug){.node = host->node,
                               .device = host->node
                                             ? device_port_name(arena, host->device,
                                                                cable->ports[1])
                                             : "",
                               .leaf = cable->ends[0]->name,
                               .leaf_port = cable->ports[0],
                               .gbit_s = cable_gbit_s(cable),
                               .line = cable->line});
    }
    if (wiring->flaw && !survey->flaw)
        survey->flaw = arena_printf(arena, "%s:%u: %s", survey->file, wiring->flaw_line,
                                    wiring->flaw);
}

/* A later dump of the same switches replaces an earlier one. */
static void keep_latest(struct arena *arena, const struct dump_reader *reader,
                        struct survey *survey)
{
    struct map seen = {0};
    for (size_t i = reader->dumps.count; i--;) {
        struct wiring *wiring = reader->dumps.items[i];
        bool is_new = true;
        VEC_EACH(part, &wiring->parts)
            if ((*part)->kind == PART_SWITCH && (*part)->guid)
                is_new &= map_mark(arena, &seen, (*part)->guid, strlen((*part)->guid));
        if (is_new) {
            VEC_PUSH(arena, &survey->dumps, wiring);
            add_plugs(arena, wiring, survey);
        }
    }
}

static bool parse_dump(struct arena *arena, const string_list *lines,
                       enum dump_format format, struct survey *survey)
{
    struct dump_reader reader = {arena, format};
    size_t prefix = 0;
    bool is_known = false;
    VEC_EACH(line, lines)
        is_known |= dump_knows_line(format, without_prefix(format, *line, &prefix));
    if (!is_known)
        return false;
    for (size_t i = 0; i < lines->count; i++)
        dump_read_line(&reader, without_prefix(format, lines->items[i], &prefix),
                       (unsigned)i + 1);
    dump_finish(&reader);
    keep_latest(arena, &reader, survey);
    survey->format = dump_format_names[format];
    return true;
}

static int parse_named(struct arena *arena, const char *text,
                       const struct cluster *cluster, struct survey *survey,
                       struct error *err)
{
    static const struct {
        const char *name;
        topology_parser *parse;
    } formats[] = {{"kubernetes", kubernetes_parse},
                   {"slurm", slurm_parse},
                   {"slurm-yaml", slurm_yaml_parse},
                   {"csv", table_parse}};
    int found = 0;
    for (size_t i = 0; !found && i < COUNT_OF(formats); i++) {
        found = formats[i].parse(arena, survey->file, text, &survey->topology, err);
        survey->format = formats[i].name;
    }
    if (found == 0)
        return error_set(
            err,
            "%s is no topology that we read: CSV with the columns node, rail and leaf; "
            "ibnetdiscover; iblinkinfo; Slurm's topology; or Kubernetes' nodes with "
            "their labels",
            survey->file);
    if (found > 0 && survey->topology.ports.count == 0)
        return error_set(err, "%s puts no node on a leaf", survey->file);
    VEC_EACH(port, &survey->topology.ports) {
        const struct host *host = cluster_find(cluster, port->node);
        VEC_PUSH(arena, &survey->plugs,
                 (struct plug){host ? host->name : port->node, NULL, port->rail,
                               port->leaf});
    }
    return found < 0 ? -1 : 0;
}

int survey_parse(struct arena *arena, const char *file, const char *text,
                 const struct cluster *cluster, struct survey *survey,
                 struct error *err)
{
    if (strchr(text, '\x1b')) {
        char *plain = arena_strdup(arena, text);
        text_strip_colour(plain);
        text = plain;
    }
    string_list lines = text_split(arena, text, '\n');
    survey->file = file;
    if (!parse_dump(arena, &lines, DUMP_IBNETDISCOVER, survey) &&
        !parse_dump(arena, &lines, DUMP_IBLINKINFO, survey))
        return parse_named(arena, text, cluster, survey, err);
    survey->rails = rails_assign(arena, &survey->plugs, cluster);
    VEC_EACH(plug, &survey->plugs)
        if (plug->rail)
            topology_add(arena, &survey->topology,
                         (struct topology_port){plug->node, plug->rail, plug->leaf});
    return 0;
}

int survey_read(struct arena *arena, const char *path, const struct cluster *cluster,
                struct survey *survey, struct error *err)
{
    struct buffer bytes = {0};
    int result = file_read_text(path, INPUT_LIMIT_BYTES, &bytes, err);
    const char *text = buffer_finish(&bytes, arena);
    return result < 0 ? -1 : survey_parse(arena, path, text, cluster, survey, err);
}

static int check_usable(const struct survey *survey, struct error *err)
{
    if (survey->flaw)
        return error_set(err, "%s", survey->flaw);
    return survey->rails.doubt
               ? error_set(err, "%s: %s", survey->file, survey->rails.doubt)
               : 0;
}

int topology_read(struct arena *arena, const char *path, struct topology *topology,
                  struct error *err)
{
    struct survey survey = {.topology = *topology};
    if (survey_read(arena, path, &(struct cluster){0}, &survey, err) < 0)
        return -1;
    *topology = survey.topology;
    return check_usable(&survey, err);
}

int survey_adopt(struct arena *arena, const struct survey *survey,
                 struct cluster *cluster, struct error *err)
{
    const char *file = survey->file;
    if (check_usable(survey, err) < 0)
        return -1;
    cluster->topology.is_coarse = survey->topology.is_coarse;
    VEC_EACH(port, &survey->topology.ports) {
        struct host *host = (struct host *)cluster_find(cluster, port->node);
        if (!host)
            continue;
        if (port->rail && cluster->rails.count &&
            !list_has(&cluster->rails, port->rail))
            return error_set(err, "%s has %s on rail %s, and cluster.rails are %s",
                             file, port->node, port->rail,
                             text_join(arena, &cluster->rails, ", "));
        const struct topology_port *before =
            topology_port(&cluster->topology, host->name, port->rail);
        if (before && strcmp(before->leaf, port->leaf) != 0)
            return error_set(err, "%s has %s under two names, on both %s and %s", file,
                             host->name, before->leaf, port->leaf);
        topology_add(arena, &cluster->topology,
                     (struct topology_port){host->name, port->rail, port->leaf});
        if (topology_rack(&survey->topology, port->node))
            host->rack = topology_rack(&survey->topology, port->node);
    }
    if (cluster->topology.ports.count == 0)
        return error_set(
            err, "%s names none of cluster.nodes; cluster.hosts can give them aliases",
            file);
    return 0;
}
