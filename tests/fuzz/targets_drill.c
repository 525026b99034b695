/* SPDX-License-Identifier: Apache-2.0 */
/* Fuzz target: what the commands of a drill print. A case has the parts of answers.h,
 * and its first line chooses the drill. A command prints a line each time that it is
 * looked at. If its last line is AGAIN, it repeats the one before until it is stopped.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "answers.h"
#include "base/text.h"
#include "fuzz.h"
#include "probes/drill/errand.h"

#define AGAIN "\n..."
#define DRILL "drill.json"
#define FAULT_FILE "fault"

/* They are no part of a case, since a drill may rightly last for days. */
static const char every_drill[] =
    "'id': 'd', 'kind': 'path', 'fault': 'f', 'observer': 'o', 'expected': 'e',"
    " 'nodes': 'n[1-3]', 'blast_radius': 'n1', 'target': 'n1', 'abort.when': 'w',"
    " 'hold': '3 s', 'wait': '20 s', 'poll': '2 s', 'deadline': '12 s',"
    " 'steady': '2 s', 'inject': 'inject', 'rollback': 'rollback', 'proof': 'proof',"
    " 'abort.unless': 'calm', 'in_service': 'in_service'";
static const struct pair drills[] = {
    {"checks",
     "'confirm': 'confirm', 'path.check': 'path', 'path.recovers': 'after-rollback',"
     " 'path.within': '9 s', 'alarm.check': 'alarm', 'alarm.within': '9 s',"
     " 'counters.read': 'counters', 'counters.unchanged': 'link_downed',"
     " 'monitoring.query': 'monitor', 'monitoring.interval': '5 s'"},
    {"events", "'job.run': 'job', 'job.expect': 'dies', 'restart.run': 'restart',"
               " 'restart.within': '60 s', 'beside.load': 'load'"},
    {"patterns", "'job.run': 'job', 'job.expect': 'survives', 'job.starts': 'start*',"
                 " 'job.progress': '*step [0-9]*'"},
    {"service", "'service.traffic': 't', 'service.completion': '99%',"
                " 'service.within': '60 s'"},
};

struct command {
    const struct errand *errand;
    const char *unsaid;
};

static struct {
    struct arena arena;
    VEC(struct command) commands;
    bool is_on;
} site;

static struct command *command_of(const struct errand *errand)
{
    VEC_EACH(command, &site.commands)
        if (command->errand == errand)
            return command;
    VEC_PUSH(&site.arena, &site.commands, (struct command){errand});
    return VEC_LAST(&site.commands);
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
WRAP(void, errand_start, struct errand *errand, const struct fault *fault,
     const char *command, bool lingers, const string_list *more)
{
    if (!site.is_on) {
        __real_errand_start(errand, fault, command, lingers, more);
        return;
    }
    long status = 0;
    /* The client's command has paths in it, which might hold any part's name. */
    const char *text = answers_take(strchr(command, ' ') ? "client" : command, &status);
    errand_release(errand);
    *errand = (struct errand){.shell = -1,
                              .pipes = {-1, -1},
                              .leash = -1,
                              .started = drill_now(),
                              .status = (int)status};
    command_of(errand)->unsaid = text ? text : "";
}

WRAP(bool, errand_tend, struct errand *errand)
{
    if (!site.is_on || !errand->shell || errand->is_stopped)
        return __real_errand_tend(errand);
    struct command *command = command_of(errand);
    const char *line = command->unsaid, *end = strchrnul(line, '\n');
    buffer_printf(&errand->output[errand->status != 0], "%.*s%.1s", (int)(end - line),
                  line, end);
    if (!text_equal(end, AGAIN))
        command->unsaid = end + (*end != '\0');
    return !*end && __real_errand_tend(errand);
}

WRAP(bool, fault_has_ended, struct fault *fault)
{
    if (!site.is_on)
        return __real_fault_has_ended(fault);
    long status = 0;
    const char *text = answers_take("change", &status);
    if (text)
        fuzz_put(fault->log, text, strlen(text));
    fault->status = (int)status;
    return true;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

void fuzz_drill(struct buffer *input)
{
    pair_list parts = fuzz_parts(&site.arena, input->data);
    const struct pair *drill = drills;
    while (drill < drills + COUNT_OF(drills) - 1 && *drill->key != *input->data)
        drill++;
    const char *text = text_replace(
        &site.arena, arena_printf(&site.arena, "{%s, %s}", every_drill, drill->value),
        "'", "\"");
    fuzz_put(DRILL, text, strlen(text));
    fuzz_put(FAULT_FILE, "", 0);
    setenv(FAULT_FILE_VARIABLE, FAULT_FILE, 1);
    setenv(FAULT_FOLDER_VARIABLE, ".", 1);
    answers_set(&parts);
    site.is_on = true;
    PROBE_LINE(input, "drill", "--job", DRILL);
    answers_set(NULL);
    unlink(FAULT_FILE);
    arena_release(&site.arena);
    memset(&site, 0, sizeof site);
}
