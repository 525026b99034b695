/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/inference/tenants.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/inference/traffic.h"
#include "base/secrets.h"
#include "base/text.h"

/* A shorter key is a placeholder, and would be found in any text. */
enum { SHORTEST_KEY = 4, TELLING_PART = 8, BYTES_AFTER = 40 };

static int read_key(struct arena *arena, const char *variable, struct tenant *tenant,
                    struct error *err)
{
    const char *given = getenv(variable),
               *key = text_trim(arena_strdup(arena, given ? given : ""));
    if (!*key)
        return text_equal(variable, INFERENCE_KEY_VARIABLE)
                   ? 0
                   : error_set(err,
                               "the variable %s, which should hold a key, is not set",
                               variable);
    for (const char *at = key; *at; at++)
        if (*at < ' ' || *at > '~')
            return error_set(
                err, "the key in %s has a character that no header may have", variable);
    tenant->key = key;
    tenant->authorization = arena_printf(arena, "Authorization: Bearer %s", key);
    return 0;
}

/* Folds the case of letters, and leaves digits as they are. */
static unsigned ending_of(char before, char last)
{
    return ((unsigned char)before | 0x20U) << 8 | (unsigned char)last | 0x20U;
}

int tenants_read(struct arena *arena, const struct inference_method *method,
                 const char *nonce, struct tenants *tenants, struct error *err)
{
    VEC_EACH(declared, &method->tenants) {
        struct tenant tenant = {declared->name,
                                traffic_marker(arena, nonce, tenants->all.count)};
        const char *end = strchr(tenant.marker, '\0');
        unsigned ending = ending_of(end[-2], end[-1]);
        tenants->endings[ending / 8] |= (uint8_t)(1U << ending % 8);
        if (read_key(arena, declared->key_variable, &tenant, err) < 0)
            return -1;
        VEC_PUSH(arena, &tenants->all, tenant);
    }
    return 0;
}

/* By its parts, since a server may cut a key short or escape some of it. */
static void hide_key(const char *key, const char *text, size_t length, bool *is_hidden)
{
    size_t whole = strlen(key), part = whole < TELLING_PART ? whole : TELLING_PART;
    for (size_t from = 0; whole >= SHORTEST_KEY && from + part <= whole; from++)
        for (const char *at = text;
             (at = memmem(at, length - (size_t)(at - text), key + from, part)); at++)
            memset(is_hidden + (at - text), true, part);
}

char *tenants_mask(struct arena *arena, const struct tenants *tenants, const char *text)
{
    size_t length = strlen(text);
    bool *is_hidden = ARENA_ARRAY(arena, bool, length);
    const char *last = NULL;
    VEC_EACH(tenant, &tenants->all) {
        if (tenant->key && !text_equal(tenant->key, last))
            hide_key(tenant->key, text, length, is_hidden);
        last = tenant->key;
    }
    struct buffer masked = {0};
    for (size_t i = 0; i < length; i++)
        if (!is_hidden[i])
            buffer_putc(&masked, text[i]);
        else if (i == 0 || !is_hidden[i - 1])
            buffer_puts(&masked, SECRET_MASK);
    return buffer_finish(&masked, arena);
}

static char seen_at(const struct marker_watch *watch, size_t position)
{
    return watch->recent[position % sizeof watch->recent];
}

static bool ends_with(const struct marker_watch *watch, const char *marker)
{
    size_t length = strlen(marker);
    for (size_t i = 0; i < length && length <= watch->seen; i++) {
        char seen = seen_at(watch, watch->seen - length + i);
        if (seen != marker[i] && !(char_is_alpha(seen) && (seen ^ 0x20) == marker[i]))
            return false;
    }
    return length <= watch->seen;
}

static void quote(const struct marker_watch *watch, const char *rest, size_t length,
                  struct buffer *around)
{
    size_t kept = sizeof watch->recent;
    for (size_t at = watch->seen > kept ? watch->seen - kept : 0; at < watch->seen;
         at++)
        buffer_putc(around, (char)(seen_at(watch, at) ? seen_at(watch, at) : ' '));
    buffer_add(around, rest, length < BYTES_AFTER ? length : BYTES_AFTER);
}

const struct tenant *marker_find(const struct tenants *tenants, size_t own,
                                 struct marker_watch *watch, const char *data,
                                 size_t length, struct buffer *around)
{
    size_t seen = watch->seen;
    char before = seen_at(watch, seen - 1);
    for (size_t i = 0; i < length; before = data[i++]) {
        unsigned ending = ending_of(before, data[i]);
        watch->recent[seen++ % sizeof watch->recent] = data[i];
        if (!(tenants->endings[ending / 8] >> ending % 8 & 1))
            continue;
        watch->seen = seen;
        VEC_EACH(tenant, &tenants->all)
            if (tenant != &tenants->all.items[own] &&
                ends_with(watch, tenant->marker)) {
                quote(watch, data + i + 1, length - i - 1, around);
                return tenant;
            }
    }
    watch->seen = seen;
    return NULL;
}
