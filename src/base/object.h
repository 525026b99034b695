/* SPDX-License-Identifier: Apache-2.0 */
/* The objects of Kubernetes, as JSON. */
#pragma once

#include "base/json.h"

/* A member of a member, as in "spec.nodeName"; NULL if it is absent. */
json_t *object_at(const json_t *object, const char *path);
const char *object_text(const json_t *object, const char *path);
/* The entry of an array with this "name", or NULL. */
json_t *object_named(const json_t *array, const char *name);
/* The member, which is made empty first unless it is of that type. */
json_t *object_made(json_t *object, const char *key, json_type type);
/* Let a pod's spec run only on these nodes, within what it requires already. */
void object_confine(json_t *spec, const string_list *nodes);
/* When a Kubernetes event last happened, by its newer or older fields; or NULL. */
const char *object_event_time(const json_t *event);
