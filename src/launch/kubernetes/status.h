/* SPDX-License-Identifier: Apache-2.0 */
/* What a pod's status means for running in one of its containers. */
#pragma once

#include "base/json.h"

enum pod_state {
    POD_RUNNING,
    POD_STARTING, /* its node is at work on it: pulling the image, say */
    POD_BLOCKED,  /* it waits for something that may never come */
    POD_ENDED,
};

/* `why` gets the reason for any state but the first, in Kubernetes' own words. */
enum pod_state status_of(const json_t *pod, const char *container, struct error *why);
/* The message of the latest of these events that is about the pod, or NULL. */
const char *status_last_event(const json_t *events, const char *pod);
