/* SPDX-License-Identifier: Apache-2.0 */
#include "base/clock.h"

#include <string.h>
#include <time.h>

enum { DAY_S = 86400, SECOND_US = 1000000 };

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * SECOND_US + now.tv_nsec / 1000;
}

int64_t clock_now_us(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t clock_steady_us(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

static struct tm calendar(time_t seconds)
{
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    return parts;
}

struct time_text clock_format(int64_t time_us)
{
    struct time_text out = {{0}};
    struct tm parts = calendar(time_us / SECOND_US);
    strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return out;
}

struct time_text clock_format_compact(int64_t time_us)
{
    struct time_text out = {{0}};
    struct tm parts = calendar(time_us / SECOND_US);
    strftime(out.text, sizeof out.text, "%Y%m%dT%H%M%SZ", &parts);
    return out;
}

int64_t date_today(void)
{
    return clock_now_us() / SECOND_US / DAY_S;
}

struct time_text date_format(int64_t date)
{
    struct time_text out = {{0}};
    struct tm parts = calendar(date * DAY_S);
    strftime(out.text, sizeof out.text, "%Y-%m-%d", &parts);
    return out;
}

bool date_parse(const char *text, int64_t *date)
{
    struct tm parts = {0};
    if (!strptime(text, "%Y-%m-%d", &parts))
        return false;
    *date = timegm(&parts) / DAY_S;
    /* Writing it back refuses 2027-02-30, two-digit years and trailing text. */
    return *date >= 0 && strcmp(date_format(*date).text, text) == 0;
}
