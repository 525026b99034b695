/* SPDX-License-Identifier: Apache-2.0 */
#include "base/secrets.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"

/* A shorter value could be part of a measurement. */
enum { SHORTEST_KNOWN_SECRET = 8, SHORTEST_TOKEN = 20, LONGEST_NAME = 128 };
enum { LONGEST_COUNT = 5, LONGEST_UNIT = 4, LONGEST_WORD = 15 };
enum { SHORTEST_KEY_LINE = 40, MOST_KEY_LINES = 200 };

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

static struct arena declared_memory;
static string_list declared;

void secrets_declare(const char *variable)
{
    if (!secret_name(variable, strlen(variable)))
        VEC_PUSH(&declared_memory, &declared, arena_strdup(&declared_memory, variable));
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
    VEC_EACH(variable, &declared)
        if (strlen(*variable) == length && !strncmp(*variable, name, length))
            return true;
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
    if (text_starts(at, "\\\"")) /* JSON inside a string */
        return (struct span){at + 2, at + 2 + strcspn(at + 2, "\\\"\r\n")};
    if (*at == '"' || *at == '\'') {
        const char *end = at + 1;
        for (; *end && !strchr("\r\n", *end) && *end != *at; end++)
            end += *end == '\\' && end[1] && end[1] != '\n';
        return (struct span){at + 1, end};
    }
    const char *end = at + strcspn(at, " \t\r\n\"'");
    return (struct span){at, end - (end > at && *end == '"' && end[-1] == '\\')};
}

/* "first token: 0.25s" is a figure, "use_auth": true a switch, and JSON's brackets are
 * structure. A password may be any of these. */
static bool is_plain_value(const char *name, const char *end, const char *at)
{
    static const char *const switches[] = {"true", "false", "null", "none"};
    size_t length = strcspn(at, " ,;}\t\r\n"), digits = number_length(at);
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (length == strlen(switches[i]) && !strncasecmp(at, switches[i], length))
            return true;
    for (; name < end; name++)
        if (strncasecmp(name, "pass", 4) == 0 || strncasecmp(name, "pwd", 3) == 0)
            return false;
    return digits && (digits <= LONGEST_COUNT || memchr(at, '.', digits)) &&
           length <= digits + LONGEST_UNIT &&
           strcspn(at + digits, "0123456789") >= length - digits;
}

static const char *skip_scheme(const char *at)
{
    static const char *const schemes[] = {"Bearer ", "Basic ", "Token ", "Negotiate "};
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (strncasecmp(at, schemes[i], strlen(schemes[i])) == 0)
            return at + strlen(schemes[i]);
    return at;
}

/* Whether only a launcher's prefix ("0: ", "[1,0]<stdout>:") stands before `at`. */
static bool starts_line(const char *line, const char *at)
{
    size_t digits = strspn(line, " 0123456789");
    return at == line || (line[digits] == ':' && at == line + digits + 2) ||
           (*line == '[' && at - line > 2 && text_starts(at - 2, ">:"));
}

/* Unlike a name of words and numbers, such as sk-rack04-node-0017. */
static bool looks_random(const char *at, const char *end)
{
    size_t run = 0;
    bool upper = false, lower = false;
    for (; at < end && run <= LONGEST_WORD; at++) {
        run = char_is_alnum(*at) ? run + 1 : 0;
        upper |= run > 1 && *at >= 'A' && *at <= 'Z' && at[-1] >= 'a';
        lower |= run > 1 && *at >= 'a' && char_is_digit(at[-1]);
    }
    return run > LONGEST_WORD || (upper && lower);
}

/* In MLPerf's logs and in models' settings, "key" and "prompt_key: txt" name fields. */
static bool names_a_field(const char *name, const char *end, struct span value)
{
    size_t length = (size_t)(end - name);
    if (length == 3 && strncasecmp(name, "key", 3) == 0)
        return !looks_random(value.start, value.end);
    return length > 4 && text_starts(end - 4, "_key:") &&
           !secret_name(name, length - 4) && !memmem(name, length, "api", 3) &&
           value.end - value.start <= LONGEST_WORD &&
           value.start + strspn(value.start, "abcdefghijklmnopqrstuvwxyz_") >=
               value.end;
}

/* NAME=value, NAME: value, "NAME": "value" and --name value. */
static struct span assigned_secret(const char *line, const char *name, const char *end)
{
    const char *at = end + text_starts(end, "\\\"");
    at += *at == '"' || *at == '\'';
    at += strspn(at, " \t");
    bool option = text_starts(name, "--") && *end == ' ' && *at != '-';
    bool signs_url = *end == '=' && name > line && strchr("?&", name[-1]) &&
                     end - name >= 3 &&
                     (text_starts(name, "sig=") ||
                      (end - name >= 9 && !strncasecmp(end - 9, "signature", 9)));
    if ((*at != '=' && *at != ':' && !option) ||
        (!signs_url && !secret_name(name, (size_t)(end - name))))
        return (struct span){0};
    at += *at == '=' || *at == ':';
    at += *end == '=' ? 0 : strspn(at, " \t");
    if (is_plain_value(name, end, at) || names_a_field(name, end, value_at(at)))
        return (struct span){0};
    /* `env` and `set -x` print values with their blanks. */
    if (*end == '=' && starts_line(line, name) && *at != '"' && *at != '\'')
        return (struct span){at, at + strcspn(at, "\r\n")};
    if (*end == '=' && name > line && (name[-1] == '"' || name[-1] == '\''))
        return (struct span){at, value_at(name - 1).end};
    bool structure = *end != '=' && !option && (*at == '{' || *at == '[');
    return structure ? (struct span){0} : value_at(skip_scheme(at));
}

/* Short options whose meaning depends on the command earlier in the line. */
static struct span option_secret(const char *line, const char *word, const char *end)
{
    static const char *const uses[][2] = {{"-p ", "sshpass "},
                                          {"-p ", "docker login "},
                                          {"-u ", "curl "},
                                          {"--user ", "curl "}};
    for (size_t i = 0; i < COUNT_OF(uses); i++) {
        const char *command =
            text_starts(word, uses[i][0])
                ? memmem(line, (size_t)(word - line), uses[i][1], strlen(uses[i][1]))
                : NULL;
        /* A second -p is that of the command that sshpass starts. */
        if (command &&
            !memmem(command, (size_t)(word - command), uses[i][0], strlen(uses[i][0])))
            return value_at(end + 1);
    }
    return (struct span){0};
}

static struct span shaped_secret(const char *word, const char *end)
{
    static const char *const prefixes[] = {
        "hf_",    "ghp_",  "gho_",  "ghs_", "github_pat_", "glpat-", "sk-",
        "nvapi-", "xoxb-", "xoxp-", "AKIA", "ASIA",        "eyJ"};
    if (end - word == 6 && strncasecmp(word, "Bearer ", 7) == 0) {
        struct span value = value_at(end + 1);
        return value.end - value.start >= SHORTEST_KNOWN_SECRET ? value
                                                                : (struct span){0};
    }
    if (*end == ':' && text_starts(end, "://")) {
        const char *user = end + 3;
        size_t length = strcspn(user, "/ \t\r\n\"'");
        const char *at_sign = memrchr(user, '@', length);
        const char *colon =
            at_sign ? memchr(user, ':', (size_t)(at_sign - user)) : NULL;
        if (at_sign && !colon && looks_random(user, at_sign))
            return (struct span){user, at_sign};
        return colon ? (struct span){colon + 1, at_sign} : (struct span){0};
    }
    for (size_t i = 0; i < COUNT_OF(prefixes) && end - word >= SHORTEST_TOKEN; i++) {
        if (!text_starts(word, prefixes[i]) || !looks_random(word, end))
            continue;
        if (*word == 'e' && *end != '.')
            break; /* any JSON in base64 starts so */
        while (*word == 'e' && (*end == '.' || is_name_char(*end)))
            end++; /* the three parts of a JSON web token */
        return (struct span){word, end};
    }
    return (struct span){0};
}

/* A copy of a text, made as its secrets are found. */
struct masking {
    struct buffer *out;
    const char *copied;
    size_t count;
};

static bool mask(struct masking *masking, struct span secret)
{
    if (secret.end <= secret.start || text_starts(secret.start, SECRET_MASK))
        return false;
    buffer_add(masking->out, masking->copied, (size_t)(secret.start - masking->copied));
    buffer_puts(masking->out, SECRET_MASK);
    masking->copied = secret.end;
    masking->count++;
    return true;
}

static size_t masking_finish(struct masking *masking, const char *stop)
{
    if (masking->count)
        buffer_add(masking->out, masking->copied, (size_t)(stop - masking->copied));
    return masking->count;
}

static size_t mask_patterns(const char *text, const char *stop, struct buffer *out)
{
    struct masking masking = {out, text, 0};
    for (const char *at = text, *line = text, *end; at < stop; at = end) {
        for (end = at; is_name_char(*end);)
            end++;
        if (end == at) {
            line = *at == '\n' ? at + 1 : line;
            end++;
            continue;
        }
        struct span secret = assigned_secret(line, at, end);
        if (secret.start == secret.end)
            secret = *at == '-' ? option_secret(line, at, end) : shaped_secret(at, end);
        if (mask(&masking, secret))
            end = secret.end;
    }
    return masking_finish(&masking, stop);
}

/* The base64 that ends a line, whatever indents or prefixes it. */
static struct span base64_before(const char *line, const char *end)
{
    while (end > line && char_is_space(end[-1]))
        end--;
    const char *start = end;
    while (start > line &&
           (char_is_alnum(start[-1]) || (start[-1] && strchr("+/=", start[-1]))))
        start--;
    return (struct span){start, end};
}

/* Other output may be mixed into a key, or the key cut short, so only its last line
 * and those as long as a key's are masked. Returns where the key ends. */
static const char *mask_key_lines(struct masking *masking, const char *line)
{
    for (int i = 0; *line && i < MOST_KEY_LINES; i++) {
        const char *end = strchrnul(line, '\n'), *next = end + (*end != '\0');
        if (memmem(line, (size_t)(end - line), "-----END ", 9))
            break;
        struct span body = base64_before(line, end);
        if (body.end - body.start >= SHORTEST_KEY_LINE ||
            memmem(next, strcspn(next, "\n"), "-----END ", 9))
            mask(masking, body);
        line = next;
    }
    return line;
}

static size_t mask_keys(const char *text, const char *stop, struct buffer *out)
{
    struct masking masking = {out, text, 0};
    for (const char *at = text;
         (at = memmem(at, (size_t)(stop - at), "-----BEGIN ", 11));) {
        const char *kind = at + 11;
        at = kind + strcspn(kind, "-\n");
        if (!memmem(kind, (size_t)(at - kind), "PRIVATE KEY", 11))
            continue;
        at += strspn(at, "-");
        const char *end = at + strcspn(at, "\r\n"),
                   *close = memmem(at, (size_t)(end - at), "-----END ", 9);
        mask(&masking, (struct span){at, close ? close : at + strcspn(at, "\"\r\n")});
        at = close ? close : mask_key_lines(&masking, end);
    }
    return masking_finish(&masking, stop);
}

static size_t mask_value(const struct buffer *text, const char *value,
                         struct buffer *out)
{
    struct masking masking = {out, text->data, 0};
    size_t length = strlen(value);
    const char *stop = text->data + text->length;
    for (const char *at = text->data;
         (at = memmem(at, (size_t)(stop - at), value, length)); at += length)
        mask(&masking, (struct span){at, at + length});
    return masking_finish(&masking, stop);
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
    masked += adopt(text, &out, mask_keys(text->data, text->data + text->length, &out));
    for (; environment && *environment; environment++) {
        const char *equals = strchr(*environment, '=');
        double figure;
        size_t length = equals ? strlen(equals + 1) : 0;
        /* Few values are in the text at all, and that is the cheapest thing to ask. */
        if (length >= SHORTEST_KNOWN_SECRET && equals[1] != '/' &&
            memmem(text->data, text->length, equals + 1, length) &&
            secret_name(*environment, (size_t)(equals - *environment)) &&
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
