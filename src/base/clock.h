/* SPDX-License-Identifier: Apache-2.0 */
/* Dates and times. Everything stored is UTC. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct time_text {
    char text[32];
};

/* Microseconds since 1970, and on a clock that never steps. */
int64_t clock_now_us(void);
int64_t clock_steady_us(void);

/* 2027-03-01T12:00:00Z; and 20270301T120000Z, for file names. */
struct time_text clock_format(int64_t time_us);
struct time_text clock_format_compact(int64_t time_us);

/* A date is a count of days since 1970-01-01, written 2027-03-01. */
int64_t date_today(void);
bool date_parse(const char *text, int64_t *date);
struct time_text date_format(int64_t date);
