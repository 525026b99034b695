/* SPDX-License-Identifier: Apache-2.0 */
/* What every unit test includes. */
#pragma once

// clang-format off
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>
// clang-format on
#include <math.h>
#include <string.h>

#include "base/arena.h"

#define UNIT_TEST(name) static void name(__attribute__((unused)) void **state)
#define assert_near(value, expected, slack)                                            \
    assert_true(fabs((value) - (expected)) <= (slack))
#define assert_mentions(text, part) assert_non_null(strstr(text, part))
