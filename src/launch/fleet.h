/* SPDX-License-Identifier: Apache-2.0 */
/* The executor for real nodes: an agent on each, reached through a launcher. */
#pragma once

#include "launch/launcher.h"

/* The site must outlive it. Returns NULL if an --agent file is no use. */
struct executor *fleet_create(struct site *site, struct error *err);
/* For a dry run: say how the nodes would be got hold of, reached and given back. */
int fleet_describe(struct site *site, const string_list *nodes, struct error *err);
