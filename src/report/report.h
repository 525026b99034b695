/* SPDX-License-Identifier: Apache-2.0 */
/* The forms in which a verdict, a contract and runs are shown. */
#pragma once

#include <stdio.h>

#include "judge/verdict.h"

/* The decision first; then what failed, what was not tested, and the rest. Long
 * lists are cut unless `whole`. */
void report_terminal(FILE *out, const struct verdict *verdict, bool whole);
json_t *report_json(const struct verdict *verdict);
/* Write a stage run's summary.json: an output, never an input. */
int report_summary(struct campaign *campaign, const struct stage_run *run,
                   const struct verdict *verdict, struct error *err);

void report_contract(FILE *out, const struct contract *contract, bool json);
/* The metrics, labels, stages and profiles that a contract can use. */
void report_catalogue(FILE *out, bool json);

/* Prints each run that is read into it: as a run record, or for people. */
struct run_printer {
    FILE *out;
    bool json, whole;
    struct arena arena;
    VEC(struct record) records;
    enum run_status worst;
};
struct sink report_runs_sink(struct run_printer *printer);
