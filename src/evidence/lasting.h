/* SPDX-License-Identifier: Apache-2.0 */
/* Flags of the catalogue, beside `enum metric_flag`, for what outlasts a campaign. */
#pragma once

enum lasting_flag {
    METRIC_STEADY = 64,  /* nodes may differ in it, but a healthy one keeps it */
    METRIC_SERIAL = 128, /* names one part, wherever that is put */
};
