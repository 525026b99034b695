/* SPDX-License-Identifier: Apache-2.0
 * Names of the catalogue that sites used as their own before it had them. */
#pragma once

#include <stdbool.h>

/* Whether it came with the section `soak` or `inference`. In a table, and in a contract
 * without that section, it keeps the site's meaning. */
bool metric_is_borrowed(const char *name);
