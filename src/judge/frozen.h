/* SPDX-License-Identifier: Apache-2.0 */
/* The contract, profiles and waivers that an evidence folder holds. */
#pragma once

#include "judge/verdict.h"

/* The contract as one entry of the journal froze it, with the profiles of that day. */
struct contract *frozen_contract_load(struct campaign *campaign,
                                      const struct frozen_contract *frozen,
                                      struct error *err);
/* Whether a contract is, byte for byte and with its profiles, the one frozen. */
bool frozen_contract_is(const struct frozen_contract *frozen,
                        const struct contract *contract);
/* Add the folder's waivers, if it has any. */
int frozen_waivers_load(struct campaign *campaign, waiver_list *waivers,
                        struct error *err);
/* Read what one attempt printed into a sink. */
int frozen_output_read(struct campaign *campaign, const struct attempt *attempt,
                       const struct output *output, struct pool *pool,
                       const struct sink *sink, struct error *err);
