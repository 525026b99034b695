/* SPDX-License-Identifier: Apache-2.0
 * Reads where the requests of `inference` go, as whom, and with what in them. No error
 * here repeats a value, which may be a secret. */
#include "contract/inference_fields.h"

#include <string.h>
#include <strings.h>

#include "base/arena_defer.h"
#include "base/secrets.h"
#include "base/text.h"

enum { MOST_TENANTS = 256 };

#define NO_CREDENTIALS                                                                 \
    "a contract is evidence, and holds no credentials: put the key in a variable, "    \
    "and name that in `key_variable`"

static bool holds_secret(struct arena *arena, const char *text)
{
    return !text_equal(secrets_masked(arena, text, NULL), text);
}

static int check_url(const struct inference_section *section, const struct doc *node,
                     const char *url)
{
    bool has_scheme =
        strncasecmp(url, "http://", 7) == 0 || strncasecmp(url, "https://", 8) == 0;
    const char *host = has_scheme ? text_after(url, "://") : "";
    size_t length = strcspn(host, "/?#");
    if (strchr(url, '@') || holds_secret(section->arena, url))
        return doc_fail(node, section->err, "`%s`: " NO_CREDENTIALS, node->key);
    bool is_plain = true;
    for (const char *at = url; *at; at++)
        is_plain &= (unsigned char)*at > ' ';
    return length && *host != ':' && is_plain
               ? 0
               : doc_fail(node, section->err,
                          "`%s` starts with http://HOST or https://HOST, and has no "
                          "blanks",
                          node->key);
}

static int read_url(const struct inference_section *section)
{
    const struct doc *node = doc_get(section->node, "url");
    const char *given = "";
    if (doc_text(section->node, "url", &given, section->err) < 0 ||
        check_url(section, node, given) < 0)
        return -1;
    char *url = arena_strdup(section->arena, given);
    for (char *at = url; *at != ':'; at++)
        *at |= 'a' - 'A';
    while (text_ends(url, "/"))
        url[strlen(url) - 1] = '\0';
    const char *path = strchrnul(text_after(url, "://"), '/');
    if (strpbrk(url, "?#") || text_ends(path, "/completions"))
        return doc_fail(node, section->err,
                        "`url` is the base, such as https://HOST/v1, with no query; "
                        "`api` chooses the endpoint");
    section->method->url =
        text_ends(path, "/v1") ? url : arena_printf(section->arena, "%s/v1", url);
    return 0;
}

static int read_server(const struct inference_section *section)
{
    struct inference_method *method = section->method;
    const struct doc *node = doc_get(section->node, "server");
    string_list urls = {0};
    if (!node)
        return 0;
    if (doc_check_map(node, "server", KEYS("metrics", "log"), section->err) < 0 ||
        doc_texts(section->arena, node, "metrics", &urls, section->err) < 0 ||
        doc_text(node, "log", &method->log, section->err) < 0)
        return -1;
    VEC_EACH(url, &urls) {
        if (check_url(section, doc_get(node, "metrics"), *url) < 0)
            return -1;
        if (list_has(&method->metrics, *url))
            return doc_fail(doc_get(node, "metrics"), section->err,
                            "a URL is in `metrics` twice, and would be counted twice");
        VEC_PUSH(section->arena, &method->metrics, *url);
    }
    return urls.count || method->log
               ? 0
               : doc_fail(node, section->err, "`server` needs `metrics` or `log`");
}

static int read_key_variable(const struct inference_section *section,
                             const struct doc *node, const char **name)
{
    if (doc_text(node, "key_variable", name, section->err) < 0)
        return -1;
    bool is_name = !char_is_digit(**name) && !holds_secret(section->arena, *name);
    for (const char *at = *name; *at; at++)
        is_name &= char_is_alnum(*at) || *at == '_';
    return is_name ? 0
                   : doc_fail(doc_get(node, "key_variable"), section->err,
                              "`key_variable` is the name of a variable, such as "
                              "%s, and not the key",
                              INFERENCE_KEY_VARIABLE);
}

static int refuse_credentials(const struct doc *node, struct error *err)
{
    VEC_EACH(child, &node->children)
        if (node->kind == DOC_MAP && !text_starts((*child)->key, "key_v") &&
            secret_name((*child)->key, strlen((*child)->key)))
            return doc_fail(*child, err, NO_CREDENTIALS);
    return 0;
}

static int read_tenant(const struct inference_section *section, const struct doc *node)
{
    struct inference_method *method = section->method;
    struct inference_tenant tenant = {node->text, method->key_variable};
    if (node->kind != DOC_SCALAR &&
        (refuse_credentials(node, section->err) < 0 ||
         doc_check_entry(node, "a tenant", KEYS("name", "key_variable"), KEYS("name"),
                         section->err) < 0 ||
         doc_text(node, "name", &tenant.name, section->err) < 0 ||
         read_key_variable(section, node, &tenant.key_variable) < 0))
        return -1;
    if (!*tenant.name)
        return doc_fail(node, section->err, "a tenant needs a name");
    VEC_EACH(other, &method->tenants)
        if (text_equal(other->name, tenant.name))
            return doc_fail(node, section->err, "two tenants have the same name");
    VEC_PUSH(section->arena, &method->tenants, tenant);
    return 0;
}

static int read_tenants(const struct inference_section *section)
{
    struct inference_method *method = section->method;
    const struct doc *node = doc_get(section->node, "tenants"), *const * entries;
    size_t count;
    if (doc_entries(section->node, "tenants", &entries, &count, section->err) < 0)
        return -1;
    if (node && (count == 0 || count > MOST_TENANTS))
        return doc_fail(node, section->err, "`tenants` lists 1 to %d", MOST_TENANTS);
    for (size_t i = 0; i < count; i++)
        if (read_tenant(section, entries[i]) < 0)
            return -1;
    for (const char *const *name = KEYS("a", "b"); !node && *name; name++)
        VEC_PUSH(section->arena, &method->tenants,
                 (struct inference_tenant){*name, method->key_variable});
    return 0;
}

/* What YAML makes of a value without quotes. */
static json_t *typed(const struct doc *node)
{
    int64_t integer;
    double number;
    if (!*node->text)
        return json_null();
    if (!strcasecmp(node->text, "true") || !strcasecmp(node->text, "false"))
        return json_boolean(!strcasecmp(node->text, "true"));
    if (integer_parse(node->text, &integer))
        return json_integer(integer);
    return number_parse(node->text, &number) ? json_real(number)
                                             : json_text(node->text);
}

static json_t *as_json(const struct doc *node, bool types) // NOLINT(misc-no-recursion)
{
    if (node->kind == DOC_SCALAR)
        return types && !node->quoted ? typed(node) : json_text(node->text);
    json_t *json = node->kind == DOC_MAP ? json_object() : json_array();
    VEC_EACH(child, &node->children) {
        const char *key = node->kind == DOC_MAP ? (*child)->key : NULL;
        json_t *value = as_json(*child, types || text_equal(key, "body"));
        if (key)
            json_object_set_new(json, key, value);
        else
            json_array_append_new(json, value);
    }
    return json;
}

const char *inference_as_json(const struct inference_section *section)
{
    struct buffer text = {0};
    json_t *json = as_json(section->node, false);
    json_add_line(&text, json);
    json_decref(json);
    return buffer_finish(&text, section->arena);
}

/* `stop_token_ids: [2]` is about a model's tokens, and `token: abc` is not. */
static bool is_credential(struct arena *arena, const struct doc *node, const char *key)
{
    if (node->kind != DOC_SCALAR)
        return false;
    json_t *value = as_json(node, true);
    bool is_text = json_is_string(value);
    json_decref(value);
    return holds_secret(arena, node->text) ||
           (secret_name(key, strlen(key)) && (is_text || !strcasestr(key, "token")));
}

// NOLINTNEXTLINE(misc-no-recursion)
static int check_field(const struct inference_section *section, const struct doc *node,
                       const char *key)
{
    if (is_credential(section->arena, node, key))
        return doc_fail(node, section->err, "`%s` in `body`: " NO_CREDENTIALS, key);
    if (node->kind == DOC_SCALAR && node->quoted && !*node->text)
        return doc_fail(node, section->err,
                        "`%s` in `body` is empty: a contract keeps no white space at "
                        "the ends of a value",
                        key);
    VEC_EACH(child, &node->children)
        if (check_field(section, *child, node->kind == DOC_MAP ? (*child)->key : key) <
            0)
            return -1;
    return 0;
}

static void release_body(void *body)
{
    json_decref(body);
}

/* With `max_tokens: null`, a chat's length goes as max_completion_tokens. */
static bool renames_length(const struct inference_section *section,
                           const struct doc *field)
{
    json_t *value = as_json(field, true);
    bool is_null = json_is_null(value);
    json_decref(value);
    return is_null && section->method->is_chat && text_equal(field->key, "max_tokens");
}

static int read_body(const struct inference_section *section)
{
    /* The last three are other ways to set the length, or to have a reply without
     * making one. */
    static const char *const ours[] = {
        "stream",     "stream_options",        "messages",  "prompt", "model", "n",
        "max_tokens", "max_completion_tokens", "n_predict", "echo",   NULL};
    const struct doc *node = doc_get(section->node, "body");
    if (!node)
        return 0;
    if (doc_check_map(node, "body", NULL, section->err) < 0)
        return -1;
    VEC_EACH(field, &node->children)
        if (text_index((*field)->key, ours) >= 0 && !renames_length(section, *field))
            return doc_fail(*field, section->err,
                            "`body` cannot set `%s`: the accounting rests on it",
                            (*field)->key);
    if (check_field(section, node, "body") < 0)
        return -1;
    section->method->body = as_json(node, true);
    arena_defer(section->arena, release_body, section->method->body);
    return 0;
}

int inference_read_service(const struct inference_section *section)
{
    struct inference_method *method = section->method;
    const struct doc *node = section->node;
    struct error *err = section->err;
    int api = 0;
    if (refuse_credentials(node, err) < 0 ||
        doc_check_entry(node, "inference",
                        KEYS("url", "model", "api", "key_variable", "ca_file", "body",
                             "requests", "rate", "arrivals", "seed", "mix", "trace",
                             "tenants", "answers", "answer_share", "timeout", "retries",
                             "backoff", "warmup", "lag", "server", "clients", "build",
                             "rollback", "search"),
                        KEYS("url", "model"), err) < 0 ||
        read_url(section) < 0 || doc_text(node, "model", &method->model, err) < 0 ||
        doc_choice(node, "api", KEYS("chat", "completions"), &api, err) < 0 ||
        doc_text(node, "ca_file", &method->ca_file, err) < 0 ||
        read_key_variable(section, node, &method->key_variable) < 0)
        return -1;
    method->is_chat = api == 0;
    return read_tenants(section) < 0 || read_server(section) < 0 ? -1
                                                                 : read_body(section);
}
