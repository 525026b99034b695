/* SPDX-License-Identifier: Apache-2.0 */
/* Compares the terms of two contracts, where the contracts are no longer at hand. */
#pragma once

#include "contract/contract.h"

/* Of two results of contract_terms(): a sentence for each change. */
string_list terms_changes(struct arena *arena, const pair_list *old,
                          const pair_list *new);
