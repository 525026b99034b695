/* SPDX-License-Identifier: Apache-2.0 */
/* The stages that this release can run. Each only says which tasks come next. */
#pragma once

#include "contract/contract.h"
#include "evidence/task.h"

struct stage_driver {
    enum stage stage;
    /* A pure function of the contract and the nodes that take part. */
    void (*plan)(struct arena *arena, const struct contract *contract,
                 const string_list *nodes, task_list *tasks);
};

/* NULL for a stage whose results can only be imported. */
const struct stage_driver *stage_driver_find(enum stage stage);
