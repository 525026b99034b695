/* SPDX-License-Identifier: Apache-2.0
 * What is asked, and whether a reply is the known answer. */
#include "analysis/inference/traffic.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/inference/draws.h"
#include "base/text.h"

#define TASK "Repeat the code above, then write a very long story with these words:"

/* About what the number, the marker and the task come to. */
enum { HEAD_TOKENS = 14, TASK_TOKENS = 15, MARKER_SYLLABLES = 3 };

static const char *const words[] = {
    "time",   "year",   "people", "way",    "day",    "man",    "thing",  "woman",
    "life",   "child",  "world",  "school", "state",  "family", "group",  "country",
    "hand",   "part",   "place",  "case",   "week",   "work",   "night",  "point",
    "home",   "water",  "room",   "mother", "area",   "money",  "story",  "fact",
    "month",  "book",   "eye",    "job",    "word",   "side",   "kind",   "head",
    "house",  "friend", "father", "power",  "hour",   "game",   "line",   "end",
    "car",    "city",   "name",   "team",   "minute", "idea",   "body",   "back",
    "face",   "level",  "office", "door",   "art",    "party",  "change", "morning",
    "reason", "moment", "air",    "force",  "foot",   "music",  "market", "road",
    "field",  "table",  "light",  "paper",  "tree",   "river",  "window", "garden",
    "good",   "new",    "first",  "last",   "long",   "great",  "little", "old",
    "high",   "small",  "large",  "young",  "early",  "green",  "white",  "open",
    "make",   "know",   "take",   "see",    "come",   "think",  "look",   "want",
    "give",   "find",   "tell",   "ask",    "feel",   "leave",  "call",   "keep",
    "help",   "talk",   "turn",   "start",  "show",   "hear",   "play",   "run",
    "move",   "live",   "bring",  "walk",   "stand",  "learn",  "watch",  "build"};

/* It can be spoken, so a model copies it well; the digits keep it from being a word.
 * Two markers have no more in common than chance gives them, so a slip in copying one
 * does not make the other. */
const char *traffic_marker(struct arena *arena, const char *nonce, size_t tenant)
{
    static const char consonants[] = "bdfgklmnprstvz", vowels[] = "aeiou";
    uint64_t state = draw_seed(0, tenant, nonce);
    char word[2 * MARKER_SYLLABLES + 1] = "";
    for (size_t i = 0; i + 1 < sizeof word; i += 2) {
        word[i] = consonants[draw_below(&state, sizeof consonants - 1)];
        word[i + 1] = vowels[draw_below(&state, sizeof vowels - 1)];
    }
    return arena_printf(arena, "%s%05" PRIu64, word, draw_below(&state, 100000));
}

const char *traffic_prompt(struct arena *arena, const struct offer *offer,
                           const char *nonce, uint64_t index)
{
    const char *marker = traffic_marker(arena, nonce, offer->tenant),
               *given = offer->answer ? offer->answer->prompt : offer->prompt;
    if (given)
        return arena_printf(arena, "%" PRIu64 " (%s)\n\n%s", index, marker, given);
    struct buffer text = {0};
    uint64_t state = draw_seed(1, index, nonce);
    int left = offer->input - HEAD_TOKENS;
    buffer_printf(&text, "%" PRIu64 " code %s\n", index, marker);
    if (left > TASK_TOKENS) {
        buffer_puts(&text, TASK);
        left -= TASK_TOKENS;
    }
    for (; left > 0; left--) {
        buffer_putc(&text, ' ');
        buffer_puts(&text, words[draw_below(&state, COUNT_OF(words))]);
    }
    return buffer_finish(&text, arena);
}

int traffic_words(const char *text)
{
    int count = 0;
    for (const char *at = text; *at; at++)
        count += !char_is_space(*at) && (at == text || char_is_space(at[-1]));
    return count;
}

/* In lower case, with one blank between words. */
static char *plain(struct arena *arena, const char *text)
{
    char *copy = text_lower(text_trim(arena_strdup(arena, text))), *end = copy;
    for (const char *at = copy; *at; at++)
        if (!char_is_space(*at) || !char_is_space(at[1]))
            *end++ = (char)(char_is_space(*at) ? ' ' : *at);
    *end = '\0';
    return copy;
}

static char *without_stop(char *text)
{
    if (text_ends(text, "."))
        text[strlen(text) - 1] = '\0';
    return text_trim(text);
}

/* 42 is not in 420, nor in 1.42. */
static bool continues_number(const char *text, const char *at, size_t length)
{
    const char *end = at + length;
    return (char_is_digit(*at) && at > text &&
            (char_is_digit(at[-1]) ||
             (at - text > 1 && at[-1] == '.' && char_is_digit(at[-2])))) ||
           (char_is_digit(end[-1]) &&
            (char_is_digit(*end) || (*end == '.' && char_is_digit(end[1]))));
}

static bool holds(const char *text, const char *part)
{
    for (const char *at = text; *part && (at = strstr(at, part)); at++)
        if (!continues_number(text, at, strlen(part)))
            return true;
    return false;
}

bool traffic_answer_fits(const char *contains, const char *equals, const char *reply)
{
    struct arena scratch = {0};
    char *said = plain(&scratch, reply ? reply : "");
    bool fits = contains ? holds(said, plain(&scratch, contains))
                         : equals && *said &&
                               text_equal(without_stop(said),
                                          without_stop(plain(&scratch, equals)));
    arena_release(&scratch);
    return fits;
}

bool traffic_still_reasons(const char *finish, const char *reply)
{
    return text_equal(finish, "length") &&
           (!*reply || (text_starts(text_skip_space(reply), "<think>") &&
                        !strstr(reply, "</think>")));
}
