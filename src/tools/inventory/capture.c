/* SPDX-License-Identifier: Apache-2.0 */
#include "tools/inventory/capture.h"

#include <string.h>

#include "base/text.h"
#include "tools/tool.h"

enum { CAPTURE_VERSION = 1 };
#define FIRST_WORDS "{\"shakedown\": \"inventory\""

static const char *const yields[] = {"cpu.model", "cpu.architecture",
                                     "cpu.count", "cpu.numa_nodes",
                                     "memory.*",  "kernel.*",
                                     "os.*",      "driver.*",
                                     "cuda.*",    "gpu.*",
                                     "nic.*",     "port.*",
                                     NULL};

static bool recognise(const char *text)
{
    return strstr(text, FIRST_WORDS);
}

static int begin(struct inventory *inventory, struct reading *reading,
                 const struct log_line *line, const json_t *observation,
                 struct error *err)
{
    *inventory = (struct inventory){reading, reading_new_run(reading, line->number),
                                    line->number, .gpus_listed = -1};
    struct run *run = inventory->run;
    if (json_get_integer(observation, "version", 0) != CAPTURE_VERSION)
        return error_set(err, "%s:%u: this release reads version %d of an inventory",
                         run->file, line->number, CAPTURE_VERSION);
    reading_fact(reading, run, "node", json_get_text(observation, "host"));
    if (reading_open(reading, run, err) < 0)
        return -1;
    run->content = hash_text(run->content, json_get_text(observation, "time"));
    if (json_get_text(observation, "architecture"))
        reading_text(reading, run, "cpu.architecture",
                     json_get_text(observation, "architecture"), NULL, line->number);
    return 0;
}

static void end(struct inventory *inventory, bool whole)
{
    if (!inventory->run)
        return;
    if (whole && inventory->saw_nvml) {
        inventory_count_gpus(inventory);
        reading_number(inventory->reading, inventory->run, "port.active_count",
                       (double)inventory->active_ports, NULL, NULL, inventory->line);
    } else {
        reading_mark(inventory->reading, inventory->run, RUN_INCOMPLETE,
                     inventory->line, "the inventory is cut short");
    }
    reading_close(inventory->reading, inventory->run);
    inventory->run = NULL;
}

static void read_observation(struct inventory *inventory, const json_t *observation)
{
    const char *file = json_get_text(observation, "file"),
               *nvml = json_get_text(observation, "nvml");
    if (file)
        inventory_read_file(inventory, file, observation);
    else if (nvml)
        inventory_read_nvml(inventory, nvml, observation);
    else if (json_get_text(observation, "listed"))
        inventory->saw_pci = json_get_integer(observation, "number", 0) > 0;
    else if (json_get_text(observation, "end"))
        end(inventory, true);
    else
        reading_mark(inventory->reading, inventory->run, RUN_INCOMPLETE,
                     inventory->line, "this line is garbled");
}

static int read_stream(struct reading *reading, const struct log_line *const *lines,
                       size_t count, struct error *err)
{
    struct inventory inventory = {0};
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++) {
        json_t *observation = json_loads(lines[i]->text, 0, NULL);
        if (text_starts(lines[i]->text, FIRST_WORDS) && observation) {
            end(&inventory, false);
            result = begin(&inventory, reading, lines[i], observation, err);
        } else if (inventory.run) {
            inventory.line = lines[i]->number;
            read_observation(&inventory, observation);
        }
        json_decref(observation);
    }
    if (result == 0)
        end(&inventory, false);
    return result;
}

/* Captures that pdsh or srun gathered are interleaved; each is read whole in turn. */
static int read_captures(struct reading *reading, struct error *err)
{
    typedef VEC(const struct log_line *) line_list;
    line_list *streams =
        ARENA_ARRAY(&reading->scratch, line_list, reading->log.stream_count);
    VEC_EACH(line, &reading->log.lines)
        if (*line->text == '{')
            VEC_PUSH(&reading->scratch, &streams[line->stream], line);
    for (size_t i = 0; i < reading->log.stream_count; i++)
        if (read_stream(reading, streams[i].items, streams[i].count, err) < 0)
            return -1;
    return 0;
}

static const char *ask(struct arena *arena, const char *metric,
                       const struct labels *wanted)
{
    (void)arena, (void)metric, (void)wanted;
    return "shakedown run node";
}

const struct tool tool_inventory = {
    .name = "inventory",
    .summary = "shakedown probe node --raw",
    .input = TOOL_LOG,
    .yields = yields,
    .ask = ask,
    .recognise = recognise,
    .read = read_captures,
};
