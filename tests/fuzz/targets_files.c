/* SPDX-License-Identifier: Apache-2.0 */
/* Fuzz targets: the files and values that people write, through their commands. */
#include <math.h>
#include <string.h>

#include "analysis/inference/traffic.h"
#include "base/clock.h"
#include "base/csv.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "fuzz.h"

enum { REFUSED = 2 };

static void use_contract(const char *path, size_t choice)
{
    if (COMMAND_LINE("lint", "--sheet", path) == REFUSED)
        return;
    if (choice % 3 == 0)
        COMMAND_LINE("explain", path);
    else if (choice % 3 == 1)
        COMMAND_LINE("expect", path);
    else
        COMMAND_LINE("judge", "--contract", path, FIXTURE_LOG);
}

void fuzz_contract(struct buffer *input)
{
    use_contract(INPUT, input->length);
}

void fuzz_profile(struct buffer *input)
{
    static const char contract[] =
        "{version: 1, name: t, scope: partial, cluster: {nodes: 'n[1-2]', "
        "rails: 8, profile: ./" INPUT "}}";
    fuzz_put("contract.yaml", contract, strlen(contract));
    use_contract("contract.yaml", input->length);
}

void fuzz_waivers(struct buffer *input)
{
    (void)input;
    COMMAND_LINE("judge", "--contract", FIXTURE_CONTRACT, "--at", "2027-01-01",
                 "--waivers", INPUT, FIXTURE_LOG);
}

void fuzz_topology(struct buffer *input)
{
    if (input->length % 2)
        COMMAND_LINE("topology", INPUT, "--agreed", "fixtures/map.csv");
    else
        COMMAND_LINE("topology", "fixtures/map.csv", "--agreed", INPUT, "--json");
}

void fuzz_labels(struct buffer *input)
{
    (void)input;
    COMMAND_LINE("parse", "--json", "--labels", INPUT, FIXTURE_LOG);
}

void fuzz_baseline(struct buffer *input)
{
    if (input->length % 2)
        COMMAND_LINE("diff", "--all", INPUT, "fixtures/baseline.jsonl");
    else
        COMMAND_LINE("diff", "--json", "fixtures/baseline.jsonl", INPUT);
}

void fuzz_trace(struct buffer *input)
{
    COMMAND_LINE("trace", input->length % 2 ? "--json" : "--whole-us", INPUT);
    COMMAND_LINE("trace", INPUT, "fixtures/traces");
}

void fuzz_traffic(struct buffer *input)
{
    struct arena arena = {0};
    struct error err;
    arrival_list arrivals = {0};
    trace_file_read(&arena, INPUT, input->data, &arrivals, &err);
    arena_release(&arena);
}

static void check_hosts(struct arena *arena, const char *text)
{
    struct error err;
    string_list names = {0}, again = {0};
    if (hostlist_expand(arena, text, &names, &err) < 0 || !names.count)
        return;
    fuzz_require(
        hostlist_expand(arena, hostlist_compress(arena, &names), &again, &err) == 0 &&
            again.count == names.count,
        "a host list survives compression");
}

/* Each line as a host list, a quantity, a date and a cell. */
void fuzz_values(struct buffer *input)
{
    struct arena arena = {0};
    struct error err;
    string_list lines = text_split(&arena, input->data, '\n');
    VEC_EACH(line, &lines) {
        struct quantity quantity;
        int64_t date, again;
        double number;
        check_hosts(&arena, *line);
        if (quantity_parse(&arena, *line, &quantity, &err) == 0) {
            fuzz_require(isfinite(quantity.number), "a quantity is finite");
            quantity_format(&arena, quantity.number, quantity.unit, 4);
            bytes_format(&arena, quantity.number);
        }
        if (quantity_parse_as(&arena, *line, "B", &number, &err) == 0)
            fuzz_require(isfinite(number), "a converted quantity is finite");
        if (date_parse(*line, &date))
            fuzz_require(date_parse(date_format(date).text, &again) && again == date,
                         "a date reads back as it is written");
        if (csv_number(*line, csv_decimal_mark(*line), &number) == 1)
            fuzz_require(isfinite(number), "a cell's number is finite");
    }
    arena_release(&arena);
}
