/* SPDX-License-Identifier: Apache-2.0
 * What the files of the account share. */
#pragma once

#include "tools/inference/account.h"

/* Keeps the first. */
void account_say(struct inference_account *account, struct account_remark *remark,
                 unsigned line, const char *format, ...) PRINTF_LIKE(4, 5);
/* "status 500: its message", of a request's line. */
const char *account_ending(struct arena *arena, const json_t *request);

/* doubts.c. The first sees each request's line, and the second settles `doubt`. */
void doubts_see(struct inference_account *account, const json_t *request,
                unsigned line);
void doubts_settle(struct inference_account *account);
