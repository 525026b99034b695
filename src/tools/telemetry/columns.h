/* SPDX-License-Identifier: Apache-2.0 */
/* The columns of the sampler's rows. */
#pragma once

enum gpu_column {
    G_CLOCK,
    G_MEMORY_CLOCK,
    G_TEMPERATURE,
    G_MEMORY_TEMPERATURE,
    G_POWER,
    G_THROTTLE,
    G_BUSY,
    G_MEMORY,
    G_ECC_CORRECTED,
    G_ECC_UNCORRECTED,
    G_LINK_ERRORS,
    G_COLUMNS,
};
#define G_NAMES                                                                        \
    "clock memory_clock temperature memory_temperature power throttle busy memory "    \
    "ecc_corrected ecc_uncorrected link_errors"

enum port_column {
    P_UP,
    P_RATE,
    P_SENT,
    P_RECEIVED,
    P_FLAPS,
    P_BIT_ERRORS,
    P_ERRORS,
    P_WAITS,
    P_RESENT,
    P_COLUMNS,
};
#define P_NAMES "up rate sent received flaps bit_errors errors waits resent"

enum host_column { H_MEMORY, H_LOAD_MEMORY, H_LOAD_TOTAL, H_COLUMNS };
#define H_NAMES "memory load_memory load_total"
