/* SPDX-License-Identifier: Apache-2.0
 * What the section `inference` must declare before a gate can be tested. */
#pragma once

#include "contract/contract.h"

struct inference_lack {
    const char *reason, *remedy; /* NULL if it lacks nothing for this gate */
};

struct inference_lack inference_lack_for(const struct contract *contract,
                                         const struct gate *gate);
