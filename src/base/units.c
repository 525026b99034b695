/* SPDX-License-Identifier: Apache-2.0 */
#include "base/units.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

#define KIB 1024.0
#define MIB (KIB * KIB)
#define GIB (MIB * KIB)
#define TIB (GIB * KIB)

static const struct unit units[] = {
    {"", "number", 1},
    {"count", "number", 1},
    {"%", "share", 0.01},
    {"ratio", "share", 1},
    {"B", "size", 1},
    {"kB", "size", 1e3},
    {"MB", "size", 1e6},
    {"GB", "size", 1e9},
    {"TB", "size", 1e12},
    {"PB", "size", 1e15},
    {"KiB", "size", KIB},
    {"MiB", "size", MIB},
    {"GiB", "size", GIB},
    {"TiB", "size", TIB},
    {"B/s", "data rate", 1},
    {"kB/s", "data rate", 1e3},
    {"MB/s", "data rate", 1e6},
    {"GB/s", "data rate", 1e9},
    {"TB/s", "data rate", 1e12},
    {"KiB/s", "data rate", KIB},
    {"MiB/s", "data rate", MIB},
    {"GiB/s", "data rate", GIB},
    {"TiB/s", "data rate", TIB},
    {"b/s", "data rate", 1 / 8.0},
    {"kb/s", "data rate", 1e3 / 8},
    {"Mb/s", "data rate", 1e6 / 8},
    {"Gb/s", "data rate", 1e9 / 8},
    {"Tb/s", "data rate", 1e12 / 8},
    {"ns", "time", 1e-9},
    {"us", "time", 1e-6},
    {"ms", "time", 1e-3},
    {"s", "time", 1},
    {"min", "time", 60},
    {"h", "time", 3600},
    {"d", "time", 86400},
    {"Hz", "frequency", 1},
    {"kHz", "frequency", 1e3},
    {"MHz", "frequency", 1e6},
    {"GHz", "frequency", 1e9},
    {"mW", "power", 1e-3},
    {"W", "power", 1},
    {"kW", "power", 1e3},
    {"MW", "power", 1e6},
    {"C", "temperature", 1},
    {"FLOP/s", "compute rate", 1},
    {"GFLOP/s", "compute rate", 1e9},
    {"TFLOP/s", "compute rate", 1e12},
    {"PFLOP/s", "compute rate", 1e15},
    {"ops/s", "operation rate", 1},
    {"kops/s", "operation rate", 1e3},
    {"tokens/s", "token rate", 1},
    {"samples/s", "sample rate", 1},
    {"requests/s", "request rate", 1},
};

static const char *const spellings[][2] = {
    {"KB", "kB"},
    {"KB/s", "kB/s"},
    {"bytes", "B"},
    {"byte", "B"},
    {"percent", "%"},
    {"bps", "b/s"},
    {"kbps", "kb/s"},
    {"Mbps", "Mb/s"},
    {"Gbps", "Gb/s"},
    {"Tbps", "Tb/s"},
    {"MBps", "MB/s"},
    {"GBps", "GB/s"},
    {"bit/s", "b/s"},
    {"kbit/s", "kb/s"},
    {"Mbit/s", "Mb/s"},
    {"Gbit/s", "Gb/s"},
    {"Tbit/s", "Tb/s"},
    {"Gb/sec", "Gb/s"},
    {"GB/sec", "GB/s"},
    {"MiB/sec", "MiB/s"},
    {"GiB/sec", "GiB/s"},
    {"\xc2\xb5s", "us"},
    {"\xce\xbcs", "us"},
    {"usec", "us"},
    {"msec", "ms"},
    {"sec", "s"},
    {"second", "s"},
    {"seconds", "s"},
    {"m", "min"},
    {"minute", "min"},
    {"minutes", "min"},
    {"hour", "h"},
    {"hours", "h"},
    {"day", "d"},
    {"days", "d"},
    {"\302\260C", "C"},
    {"degC", "C"},
    {"TFLOPS", "TFLOP/s"},
    {"GFLOPS", "GFLOP/s"},
    {"IOPS", "ops/s"},
    {"kIOPS", "kops/s"},
    {"tok/s", "tokens/s"},
    {"tokens/sec", "tokens/s"},
    {"req/s", "requests/s"},
};

const struct unit *unit_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcmp(units[i].name, name) == 0)
            return &units[i];
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (strcmp(spellings[i][0], name) == 0)
            return unit_find(spellings[i][1]);
    return NULL;
}

/* The units that a name could mean if letter case is ignored. */
static size_t find_any_case(const char *name, const struct unit *found[2])
{
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(units) + COUNT_OF(spellings) && count < 2; i++) {
        const char *known =
            i < COUNT_OF(units) ? units[i].name : spellings[i - COUNT_OF(units)][0];
        if (strcasecmp(known, name) == 0 &&
            (count == 0 || found[0] != unit_find(known)))
            found[count++] = unit_find(known);
    }
    return count;
}

const struct unit *unit_parse(struct arena *arena, const char *name, struct error *err)
{
    const struct unit *found[2] = {unit_find(name), NULL};
    if (found[0])
        return found[0];
    size_t count = find_any_case(name, found);
    if (strlen(name) == 1 && strchr("KMGT", *name)) {
        error_format(err,
                     "the unit '%s' is ambiguous: write it out, as in %siB or %sb/s",
                     name, name, name);
    } else if (strcasecmp(name, "MB/sec") == 0) {
        error_format(err,
                     "the unit '%s' is ambiguous: perftest means MiB/s by it, and "
                     "others MB/s",
                     name);
    } else if (count == 2) {
        error_format(err, "the unit '%s' is ambiguous: write %s or %s", name,
                     found[0]->name, found[1]->name);
    } else if (count == 1 && strpbrk(found[0]->name, "Bb")) {
        error_format(err, "the unit '%s' could be bits or bytes: write %s", name,
                     found[0]->name);
    } else if (count == 1) {
        return found[0];
    } else {
        struct unit *own = ARENA_NEW(arena, struct unit);
        name = arena_strdup(arena, name);
        *own = (struct unit){name, name, 1};
        return own;
    }
    return NULL;
}

bool unit_agrees(const struct unit *a, const struct unit *b)
{
    return a == b || strcmp(a->dimension, b->dimension) == 0;
}

bool unit_is_percent(const struct unit *unit)
{
    return strcmp(unit->name, "%") == 0;
}

bool unit_is_bare(const struct unit *unit)
{
    return !*unit->name;
}

double unit_convert(double value, const struct unit *from, const struct unit *to)
{
    if (from->scale == to->scale)
        return value;
    return (double)((long double)value * from->scale / to->scale);
}

int quantity_parse(struct arena *arena, const char *text, struct quantity *out,
                   struct error *err)
{
    char *copy = text_trim(arena_strdup(arena, text));
    size_t length = number_length(copy);
    if (!number_parse(arena_strndup(arena, copy, length), &out->number))
        return error_set(err, "'%s' is not a number with a unit, such as 440 GB/s",
                         text);
    const char *name = text_trim(copy + length);
    if (*name && (char_is_digit(*name) || strchr(",._'-+", *name)))
        return error_set(err,
                         "'%s' is ambiguous: write one number, with a decimal point "
                         "and no thousands separator",
                         text);
    out->unit = unit_parse(arena, name, err);
    return out->unit ? 0 : -1;
}

int quantity_parse_as(struct arena *arena, const char *text, const char *unit,
                      double *value, struct error *err)
{
    const struct unit *wanted = unit_find(unit);
    struct quantity quantity;
    if (quantity_parse(arena, text, &quantity, err) < 0)
        return -1;
    if (unit_is_bare(quantity.unit) && strcmp(unit, "B") == 0)
        quantity.unit = wanted;
    if (!unit_agrees(quantity.unit, wanted))
        return error_set(err, "'%s' is not a %s: write it as in %s%s%s", text,
                         wanted->dimension, number_format(quantity.number, 15).text,
                         *unit && !unit_is_percent(wanted) ? " " : "", unit);
    if (quantity.number < 0)
        return error_set(err, "'%s' cannot be negative", text);
    *value = unit_convert(quantity.number, quantity.unit, wanted);
    return 0;
}

char *quantity_format(struct arena *arena, double number, const struct unit *unit,
                      int digits)
{
    const char *name = strcmp(unit->dimension, "number") == 0 ? "" : unit->name;
    return arena_printf(arena, "%s%s%s", number_format(number, digits).text,
                        *name && !unit_is_percent(unit) ? " " : "", name);
}

char *quantity_describe(struct arena *arena, double number, const struct unit *unit,
                        int digits)
{
    const struct unit *shown = unit;
    if (strcmp(unit->name, "h") == 0 && number != 0 && fabs(number) < 1)
        shown = unit_find(fabs(number) * 60 < 10 ? "s" : "min");
    return quantity_format(arena, unit_convert(number, unit, shown), shown, digits);
}

char *bytes_format(struct arena *arena, double bytes)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t step = 0;
    for (; step + 1 < COUNT_OF(names) && bytes >= KIB && fmod(bytes, KIB) == 0; step++)
        bytes /= KIB;
    return quantity_format(arena, bytes, unit_find(names[step]), 15);
}
