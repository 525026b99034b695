/* SPDX-License-Identifier: Apache-2.0 */
/* Answers commands and HTTP requests from the parts of a case; none is run or sent.
 *
 * A part answers what has its name in its words, or in its "METHOD URL". Of several,
 * each answers once, and the last from then on. Its first line is the exit status or
 * the HTTP status. The rest is the output (of a failure, on standard error), or the
 * headers, a blank line and the body. */
#pragma once

#include "contract/contract.h"

/* The parts must last until the next call. NULL: there are none. */
void answers_set(pair_list *parts);
/* What follows the status; NULL if no part answers. */
const char *answers_take(const char *question, long *status);
