/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/flag_errors.h"

#include <string.h>

#include "base/text.h"

int probe_blame_flag(const struct probe_request *request, const struct pair *sources,
                     struct error *err)
{
    if (!text_starts(err->text, PROBE_FLAGS ":"))
        return -1;
    struct arena scratch = {0};
    const char *place = err->text + strlen(PROBE_FLAGS),
               *text = arena_strdup(&scratch, place + strspn(place, ":0123456789 ")),
               *word = text + (*text == '`');
    size_t length = strcspn(word, "`: ");
    const char *key = arena_strndup(&scratch, word, length),
               *flag = text_replace(&scratch, key, "_", "-");
    bool is_given = pairs_get(&request->options, flag);
    while (sources->key && !text_equal(sources->key, key))
        sources++;
    if (is_given || text_equal(sources->value, flag))
        error_format(err, "--%s%s", flag, word + length + (word[length] == '`'));
    else if (sources->key)
        error_format(err, "--%s: %s", sources->value, text);
    else
        error_format(err, "%s", text);
    arena_release(&scratch);
    return -1;
}
