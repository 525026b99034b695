/* SPDX-License-Identifier: Apache-2.0 */
/* Turns the user's Pod into the pod for each node. */
#pragma once

#include "launch/kubernetes/kubectl.h"

/* The key of the label whose value is the site's tag. */
#define TEMPLATE_LABEL "shakedown/campaign"

/* Read --pod-template, and make of it what all our pods have in common. Such a pod ends
 * once it has been without an agent for `idle_ms`. The caller releases it. */
json_t *template_load(const struct kubectl *kubectl, int64_t idle_ms,
                      const char **container, struct error *err);
/* A copy that can run only on this node. */
json_t *template_pod(const json_t *template, const char *name, const char *node);
