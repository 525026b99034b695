/* SPDX-License-Identifier: Apache-2.0 */
#include "base/secrets.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"

/* A shorter value could be part of a measurement. */
enum { SHORTEST_KNOWN_SECRET = 8, SHORTEST_TOKEN = 20, LONGEST_NAME = 128 };

struct span {
    const char *start, *end;
};

static bool is_name_char(char c)
{
    return char_is_alnum(c) || c == '_' || c == '-';
}

static bool ends_word(const char *name, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = name; (at = strstr(at, word)); at++)
        if (!char_is_alpha(at[length]))
            return true;
    return false;
}

bool secret_name(const char *name, size_t length)
{
    static const char *const anywhere[] = {
        "secret", "password",  "passwd",     "passphrase",    "credential",
        "apikey", "accesskey", "privatekey", "authorization", NULL};
    static const char *const words[] = {"token", "_key",  "_pass",   "_pwd",
                                        "_pat",  "_auth", "_cookie", "_jwt",
                                        "_dsn",  "_sas",  NULL};
    static const char *const harmless[] = {"_file", "_path", "_dir", "_sock",
                                           "_per_token"};
    char lower[LONGEST_NAME + 2] = "_";
    if (length > LONGEST_NAME)
        return false;
    for (size_t i = 0; i < length; i++)
        lower[i + 1] = (char)(name[i] == '-' ? '_' : name[i]);
    text_lower(lower);
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if (text_ends(lower, harmless[i]))
            return false;
    if (strcmp(lower, "_pwd") == 0 || strcasecmp(lower, "_pass") == 0)
        return false; /* the working folder, and a test's result */
    for (const char *const *word = words; *word; word++)
        if (ends_word(lower, *word))
            return true;
    return text_has_any(lower, anywhere);
}

/* The value that starts at `at`: quoted, or up to white space or a quote. */
static struct span value_at(const char *at)
{
    if (*at == '"' || *at == '\'') {
        const char *end = at + 1;
        for (; *end && *end != '\n' && *end != *at; end++)
            end += *end == '\\' && end[1] && end[1] != '\n';
        return (struct span){at + 1, end};
    }
    const char *end = at + strcspn(at, " \t\r\n\"'");
    return (struct span){at, end - (end > at && *end == '"' && end[-1] == '\\')};
}

/* NAME=value, NAME: value, "NAME": "value" and --name value. */
static struct span assigned_secret(const char *line, const char *name, const char *end)
{
    const char *at = end + (*end == '"' || *end == '\'');
    at += strspn(at, " ");
    bool option = text_starts(name, "--") && *end == ' ' && *at != '-';
    if ((*at != '=' && *at != ':' && !option) ||
        !secret_name(name, (size_t)(end - name)))
        return (struct span){0};
    /* `env` and `set -x` print values with their blanks. */
    if (*end == '=' && name == line && end[1] != '"' && end[1] != '\'')
        return (struct span){end + 1, end + 1 + strcspn(end + 1, "\r\n")};
    if (*end == '=' && name > line && (name[-1] == '"' || name[-1] == '\''))
        return (struct span){end + 1, value_at(name - 1).end};
    at += *at == '=' || *at == ':';
    at += *end == '=' ? 0 : strspn(at, " ");
    if (strncasecmp(at, "Bearer ", 7) == 0 || strncasecmp(at, "Basic ", 6) == 0)
        at = strchrnul(at, ' ') + 1;
    struct span value = value_at(at);
    /* "first token: 0.25" is a figure; JSON's brackets are structure. */
    bool figure = number_length(at) && *end != '=' && !option;
    return figure || *at == '{' || *at == '[' ? (struct span){0} : value;
}

static struct span shaped_secret(const char *word, const char *end)
{
    static const char *const prefixes[] = {
        "hf_",    "ghp_",  "gho_",  "ghs_", "github_pat_", "glpat-", "sk-",
        "nvapi-", "xoxb-", "xoxp-", "AKIA", "ASIA",        "eyJ"};
    if (end - word == 6 && strncasecmp(word, "Bearer ", 7) == 0)
        return value_at(end + 1);
    if (*end == ':' && text_starts(end, "://")) {
        const char *user = end + 3;
        size_t length = strcspn(user, "/ \t\r\n\"'");
        const char *at_sign = memrchr(user, '@', length);
        const char *colon =
            at_sign ? memchr(user, ':', (size_t)(at_sign - user)) : NULL;
        return colon ? (struct span){colon + 1, at_sign} : (struct span){0};
    }
    for (size_t i = 0; i < COUNT_OF(prefixes) && end - word >= SHORTEST_TOKEN; i++) {
        if (!text_starts(word, prefixes[i]))
            continue;
        while (*word == 'e' && (*end == '.' || is_name_char(*end)))
            end++; /* the three parts of a JSON web token */
        return (struct span){word, end};
    }
    return (struct span){0};
}

static size_t mask_patterns(const char *text, const char *stop, struct buffer *out)
{
    size_t masked = 0;
    const char *copied = text, *line = text;
    bool in_key = false;
    for (const char *at = text; at < stop;) {
        const char *end = at;
        while (is_name_char(*end))
            end++;
        struct span secret = {0};
        if (end == at) {
            line = *at == '\n' ? at + 1 : line;
            end++;
        } else if (text_starts(at, "-----BEGIN ") || text_starts(at, "-----END ")) {
            end = at + strcspn(at, "\n");
            in_key = at[5] == 'B' && memmem(at, (size_t)(end - at), "PRIVATE KEY", 11);
            if (in_key && memmem(at, (size_t)(end - at), "-----END ", 9)) {
                secret = (struct span){at, at + strcspn(at, "\"\n")};
                in_key = false;
            }
        } else if (in_key && at == line && strcspn(at, " \n") == strcspn(at, "\n")) {
            secret = (struct span){at, at + strcspn(at, "\n")};
        } else {
            in_key = in_key && at != line;
            secret = assigned_secret(line, at, end);
            if (secret.start == secret.end)
                secret = shaped_secret(at, end);
        }
        if (secret.end > secret.start && !text_starts(secret.start, SECRET_MASK)) {
            buffer_add(out, copied, (size_t)(secret.start - copied));
            buffer_puts(out, SECRET_MASK);
            copied = end = secret.end;
            masked++;
        }
        at = end;
    }
    if (masked)
        buffer_add(out, copied, (size_t)(stop - copied));
    return masked;
}

static size_t mask_value(const struct buffer *text, const char *value,
                         struct buffer *out)
{
    size_t masked = 0, length = strlen(value);
    const char *at = text->data, *stop = at + text->length;
    for (const char *found; (found = memmem(at, (size_t)(stop - at), value, length));
         masked++) {
        buffer_add(out, at, (size_t)(found - at));
        buffer_puts(out, SECRET_MASK);
        at = found + length;
    }
    if (masked)
        buffer_add(out, at, (size_t)(stop - at));
    return masked;
}

static size_t adopt(struct buffer *text, struct buffer *masked_copy, size_t masked)
{
    if (masked) {
        buffer_release(text);
        *text = *masked_copy;
        *masked_copy = (struct buffer){0};
    }
    return masked;
}

size_t secrets_mask(struct buffer *text, char *const *environment)
{
    struct buffer out = {0};
    size_t masked = 0;
    buffer_text(text);
    for (; environment && *environment; environment++) {
        const char *equals = strchr(*environment, '=');
        double figure;
        if (equals && secret_name(*environment, (size_t)(equals - *environment)) &&
            strlen(equals + 1) >= SHORTEST_KNOWN_SECRET && equals[1] != '/' &&
            !strchr(equals, '\n') && !number_parse(equals + 1, &figure))
            masked += adopt(text, &out, mask_value(text, equals + 1, &out));
    }
    return masked + adopt(text, &out,
                          mask_patterns(text->data, text->data + text->length, &out));
}

const char *secrets_masked(struct arena *arena, const char *text,
                           char *const *environment)
{
    struct buffer copy = {0};
    buffer_puts(&copy, text);
    secrets_mask(&copy, environment);
    return buffer_finish(&copy, arena);
}

const char *secrets_masked_value(struct arena *arena, const char *name,
                                 const char *value, char *const *environment)
{
    if (secret_name(name, strlen(name)))
        return SECRET_MASK;
    return secrets_masked(arena, value, environment);
}
