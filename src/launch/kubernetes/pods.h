/* SPDX-License-Identifier: Apache-2.0 */
/* The two ways to have a pod on each node: start our own, or borrow the user's. */
#pragma once

#include "base/map.h"
#include "launch/kubernetes/kubectl.h"

/* Where a node's agent runs. */
struct place {
    const char *node, *pod, *container;
    const char *problem; /* why it cannot, or NULL */
};

struct pods {
    struct kubectl kubectl;
    struct map places; /* by node */
    bool has_own;      /* some may exist that we must delete */
};

/* Each of these gives every node a place, be it only one with a problem. */
int own_pods_start(struct pods *pods, const string_list *nodes, struct error *err);
int borrowed_pods_find(struct pods *pods, const string_list *nodes, struct error *err);

void own_pods_delete(struct pods *pods);
int borrowed_pods_nodes(struct pods *pods, string_list *nodes, struct error *err);
