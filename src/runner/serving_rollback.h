/* SPDX-License-Identifier: Apache-2.0
 * Goes back to the last validated serving build after a wrong answer or a leak. */
#pragma once

#include "runner/steps.h"

/* If the journal shows wrong output that nothing has been done about, run the site's
 * rollback to its end, and put it on record. Fails if that needs an approval which is
 * not given. */
int serving_roll_back(struct runner *runner);
/* Whether that has happened in this command, which then runs nothing more. */
bool serving_is_aborted(const struct runner *runner);
