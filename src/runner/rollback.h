/* SPDX-License-Identifier: Apache-2.0
 * Sees to it that no drill's fault is left behind, however the drill ends. */
#pragma once

#include "runner/steps.h"

struct rollback;

/* Before any node is reached: roll back a drill that the journal shows begun and not
 * rolled back. Fails without approval. If the rollback fails, the runner is halted. */
int rollback_resume(struct runner *runner);

/* Tell a step's probes where to work. If it is a drill, `*rollback` follows it. */
int rollback_prepare(struct runner *runner, struct arena *arena, task_list *tasks,
                     struct rollback **rollback);
/* These take NULL. Say so when the fault is injected, and when its rollback begins. */
void rollback_tell(struct rollback *rollback);
/* The drill's task is over: wait for its rollback, or run it, and put it on record. */
int rollback_finish(struct rollback *rollback, struct error *err);

/* What the rollback of a service shares. The contract under which an attempt began, to
 * be destroyed; and where its commands ran, or NULL if that is gone. */
struct contract *rollback_contract_of(struct runner *runner,
                                      const struct attempt *attempt);
const char *rollback_folder_of(struct arena *arena, const struct attempt *attempt);
/* Have the member's attempt name the current folder as that one, and return it. */
const char *rollback_name_folder(struct runner *runner, struct arena *arena,
                                 struct member *member);
/* The absolute path of a file in the evidence folder. */
const char *rollback_file(struct runner *runner, const char *name);
const char *rollback_next_finding(struct runner *runner);
