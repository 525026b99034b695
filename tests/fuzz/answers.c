/* SPDX-License-Identifier: Apache-2.0 */
#include "answers.h"

#include <stdlib.h>
#include <string.h>

#include "base/process.h"
#include "base/text.h"
#include "fuzz.h"
#include "probes/http/client.h"

static pair_list *answers;

void answers_set(pair_list *parts)
{
    answers = parts;
}

const char *answers_take(const char *question, long *status)
{
    struct pair *found = NULL;
    VEC_EACH(part, answers) {
        if (!*part->key || !strstr(question, part->key))
            continue;
        if (found && text_equal(found->key, part->key)) {
            found->key = "";
            break;
        }
        found = found ? found : part;
    }
    if (!found)
        return NULL;
    const char *rest = strchrnul(found->value, '\n');
    *status = (long)(strtoul(found->value, NULL, 10) % 1000);
    return rest + (*rest != '\0');
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
WRAP(void, process_run, const struct process_request *request,
     struct process_result *result)
{
    if (!answers) {
        __real_process_run(request, result);
        return;
    }
    struct buffer words = {0};
    long status = 1;
    for (const char *const *word = request->argv; *word; word++)
        buffer_printf(&words, "%s ", *word);
    const char *text = answers_take(buffer_text(&words), &status);
    *result = (struct process_result){ENDING_EXIT, (int)status};
    if (text)
        buffer_printf(status ? &result->err : &result->out, "%s\n", text);
    buffer_release(&words);
}

WRAP(struct http_client *, http_open, struct error *err)
{
    if (!answers)
        error_format(err, "there is no server");
    return (void *)answers;
}

WRAP(void, http_close, struct http_client *client)
{
    (void)client;
}

/* So that the requests are signed by our own code. */
WRAP(bool, http_library_from, int major, int minor)
{
    (void)major, (void)minor;
    return false;
}

WRAP(enum http_outcome, http_perform, struct http_client *client,
     const struct http_request *request, struct http_response *response,
     struct error *err)
{
    struct arena arena = {0};
    const char *text =
        answers_take(arena_printf(&arena, "%s %s", request->method, request->url),
                     &response->status);
    (void)client;
    arena_release(&arena);
    buffer_cut(&response->headers, 0);
    buffer_cut(&response->body, 0);
    error_format(err, "the connection is lost");
    if (!text)
        return HTTP_BROKEN;
    const char *body = text_after(text, "\n\n");
    body = body ? body : text + strlen(text);
    buffer_printf(&response->headers, "\n%.*s", (int)(body - text), text);
    if (request->receive && response->status / 100 == 2)
        return request->receive(request->context, body, strlen(body)) ? HTTP_ANSWERED
                                                                      : HTTP_FAILED;
    buffer_puts(&response->body, body);
    return HTTP_ANSWERED;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
