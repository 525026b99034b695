/* SPDX-License-Identifier: Apache-2.0 */
#include "tools/nvidia/imex.h"

#include <string.h>

#include "base/text.h"
#include "tools/nvidia/state.h"
#include "tools/tool.h"

#define LEGEND "Connectivity Table Legend"
#define MATRIX "Nodes From\\To"
#define NODE "Node #"
#define STATE "Domain State:"

enum { MOST_NODES = 1024, MOST_NAMED = 4 };

static const char *const yields[] = {
    "imex.state",   "imex.nodes",  "imex.nodes_unready", "imex.disconnected",
    "imex.version", "imex.status", "imex.refused",       NULL};

struct member {
    const char *address, *status, *version; /* the last may be NULL */
    bool is_local;
    unsigned line;
};

struct domain {
    unsigned first_line, last_line; /* 0 before it starts */
    VEC(struct member) members;
    bool has_matrix;
    size_t rows;
    size_t disconnected, refused;
    /* The first cell that is not C; between two ready nodes, if there is such a one. */
    struct cell {
        size_t from, to;
        const char *code;
        unsigned line;
        bool is_between_ready;
    } example;
    const char *state;
    unsigned garbled_line;
};

static bool recognise(const char *text)
{
    return strstr(text, LEGEND) || strstr(text, MATRIX);
}

static bool opens(const char *text)
{
    return text_starts(text, LEGEND) || text_starts(text, NODE "0 ");
}

static bool is_number(const char *word, size_t expected)
{
    int64_t number;
    return integer_parse(word, &number) && number == (int64_t)expected;
}

static bool is_ready(const struct member *member)
{
    return text_equal(member->status, "READY");
}

/* "0 - 10.0.0.1 - READY - Version: 580.1", with "* 10.0.0.1 *" for the local node. */
static bool read_member(struct arena *arena, struct domain *domain, const char *text)
{
    char *words[16];
    size_t count = text_words(arena_strdup(arena, text), words, COUNT_OF(words));
    if (count < 5 || count > COUNT_OF(words) || domain->has_matrix ||
        !is_number(words[0], domain->members.count))
        return false;
    struct member member = {words[2], .is_local = text_equal(words[1], "*"),
                            .line = domain->last_line};
    for (size_t i = 3; i + 1 < count; i++) {
        if (!member.status && text_equal(words[i], "-"))
            member.status = words[i + 1];
        if (text_equal(words[i], "Version:") && char_is_digit(*words[i + 1]))
            member.version = words[i + 1];
    }
    VEC_PUSH(arena, &domain->members, member);
    return member.status;
}

static bool read_row(struct arena *arena, struct domain *domain, const char *text)
{
    char *words[MOST_NODES + 1];
    const struct member *members = domain->members.items;
    size_t count = text_words(arena_strdup(arena, text), words, COUNT_OF(words)),
           from = domain->rows++;
    if (count != domain->members.count + 1 || count > COUNT_OF(words) ||
        from >= domain->members.count || !is_number(words[0], from))
        return false;
    for (size_t to = 0; to < domain->members.count; to++) {
        if (text_equal(words[to + 1], "C"))
            continue;
        struct cell cell = {from, to, words[to + 1], domain->last_line,
                            is_ready(&members[from]) && is_ready(&members[to])};
        domain->refused += cell.is_between_ready;
        if (domain->disconnected++ == 0 ||
            cell.is_between_ready > domain->example.is_between_ready)
            domain->example = cell;
    }
    return true;
}

static void read_line(struct arena *arena, struct domain *domain, const char *text,
                      unsigned line)
{
    bool is_sound = true;
    if (!domain->first_line)
        domain->first_line = line;
    domain->last_line = line;
    if (text_starts(text, NODE))
        is_sound = read_member(arena, domain, text + strlen(NODE));
    else if (text_starts(text, MATRIX))
        domain->has_matrix = true;
    else if (text_starts(text, STATE))
        domain->state =
            gpu_word(arena, text_trim(arena_strdup(arena, text + strlen(STATE))));
    else if (domain->has_matrix && char_is_digit(*text))
        is_sound = read_row(arena, domain, text);
    if (!is_sound && !domain->garbled_line)
        domain->garbled_line = line;
}

/* Why the status cannot be relied on, or NULL. */
static const char *flaw(const struct domain *domain)
{
    if (domain->garbled_line)
        return "a line of the domain's status is garbled";
    bool is_whole = domain->state && *domain->state && domain->rows > 0 &&
                    domain->rows == domain->members.count;
    return is_whole ? NULL : "the domain's status is cut short";
}

static void emit_version(struct reading *reading, struct run *run,
                         const struct domain *domain)
{
    const struct member *own = NULL, *first = domain->members.items;
    bool all_agree = true;
    VEC_EACH(member, &domain->members) {
        own = member->is_local ? member : own;
        all_agree &= text_equal(member->version, first->version);
    }
    own = own ? own : all_agree ? first : NULL;
    if (own && own->version)
        reading_text(reading, run, "imex.version", own->version, NULL, own->line);
    else
        reading_unavailable(reading, run, "imex.version",
                            own ? "nvidia-imex-ctl does not print it"
                                : "the nodes differ, and none is marked as this one",
                            NULL, domain->first_line);
}

/* The node's own, which another member's fault does not change. */
static void emit_status(struct reading *reading, struct run *run,
                        const struct domain *domain)
{
    const struct member *own = NULL;
    bool all_ready = true;
    VEC_EACH(member, &domain->members) {
        own = member->is_local ? member : own;
        all_ready &= is_ready(member);
    }
    own = own ? own : all_ready ? domain->members.items : NULL;
    if (own)
        reading_text(reading, run, "imex.status",
                     text_lower(arena_strdup(&reading->scratch, own->status)), NULL,
                     own->line);
    else
        reading_unavailable(reading, run, "imex.status",
                            "the nodes differ, and none is marked as this one", NULL,
                            domain->first_line);
}

static void emit_members(struct reading *reading, struct run *run,
                         const struct domain *domain)
{
    struct arena *arena = &reading->scratch;
    string_list named = {0};
    size_t unready = 0;
    unsigned line = domain->first_line;
    VEC_EACH(member, &domain->members) {
        if (is_ready(member))
            continue;
        line = unready ? line : member->line;
        if (unready++ < MOST_NAMED)
            VEC_PUSH(
                arena, &named,
                arena_printf(arena, "%.60s (%.40s)", member->address, member->status));
    }
    reading_number(reading, run, "imex.nodes", (double)domain->members.count, NULL,
                   NULL, domain->first_line);
    reading_number(reading, run, "imex.nodes_unready", (double)unready, NULL, NULL,
                   line);
    if (unready)
        reading_finding(reading, run, SEVERITY_P2, line, "systemctl status nvidia-imex",
                        "IMEX is not ready on %zu of %zu nodes: %s%s", unready,
                        domain->members.count, text_join(arena, &named, ", "),
                        unready > MOST_NAMED ? ", ..." : "");
}

/* The domain's own state can be UP while its nodes refuse each other. */
static void emit(struct reading *reading, struct run *run, const struct domain *domain)
{
    const struct cell *cell = &domain->example;
    size_t findings = run->findings.count;
    reading_text(reading, run, "imex.state", domain->state, NULL, domain->last_line);
    emit_members(reading, run, domain);
    reading_number(reading, run, "imex.disconnected", (double)domain->disconnected,
                   NULL, NULL, domain->disconnected ? cell->line : domain->last_line);
    reading_number(reading, run, "imex.refused", (double)domain->refused, NULL, NULL,
                   domain->refused ? cell->line : domain->last_line);
    emit_status(reading, run, domain);
    emit_version(reading, run, domain);
    if (cell->is_between_ready)
        reading_finding(
            reading, run, SEVERITY_P2, cell->line, "nvidia-imex-ctl -N",
            "IMEX lacks %zu of its connections, such as from %.60s to %.60s (%.8s)",
            domain->disconnected, domain->members.items[cell->from].address,
            domain->members.items[cell->to].address, cell->code);
    if (findings == run->findings.count && !text_equal(domain->state, "up"))
        reading_finding(reading, run, SEVERITY_P2, domain->last_line,
                        "nvidia-imex-ctl -N", "the IMEX domain is %.40s",
                        domain->state);
}

void imex_read_captured(struct reading *reading, struct run *run, const char *text,
                        const char *error, unsigned line)
{
    struct domain domain = {0};
    string_list lines = text_split(&reading->scratch, text ? text : "", '\n');
    VEC_EACH(each, &lines)
        if (!domain.state)
            read_line(&reading->scratch, &domain, text_skip_space(*each), line);
    if (!flaw(&domain)) {
        emit(reading, run, &domain);
        return;
    }
    const char *reason = arena_printf(&reading->scratch, "nvidia-imex-ctl: %s",
                                      error ? error : flaw(&domain));
    for (const char *const *metric = yields; *metric; metric++)
        reading_unavailable(reading, run, *metric, reason, NULL, line);
}

static int finish(struct reading *reading, const struct stream *stream,
                  struct domain *domain, struct error *err)
{
    if (!domain->first_line)
        return 0;
    struct run *run = stream_new_run(reading, stream, domain->first_line);
    if (flaw(domain))
        reading_mark(reading, run, RUN_INCOMPLETE,
                     domain->garbled_line ? domain->garbled_line : domain->last_line,
                     "%s", flaw(domain));
    if (reading_open(reading, run, err) < 0)
        return -1;
    if (!flaw(domain))
        emit(reading, run, domain);
    reading_close(reading, run);
    *domain = (struct domain){0};
    return 0;
}

static int read_stream(struct reading *reading, const struct stream *stream,
                       struct error *err)
{
    struct domain domain = {0};
    VEC_EACH(line, &stream->lines) {
        const char *text = text_skip_space(line->text);
        if (opens(text) && domain.members.count &&
            finish(reading, stream, &domain, err) < 0)
            return -1;
        if (domain.first_line || opens(text))
            read_line(&reading->scratch, &domain, text, line->number);
        if (domain.state && finish(reading, stream, &domain, err) < 0)
            return -1;
    }
    return finish(reading, stream, &domain, err);
}

const struct tool tool_imex_ctl = {
    .name = "imex-ctl",
    .summary = "nvidia-imex-ctl -N",
    .input = TOOL_LOG,
    .yields = yields,
    .command = "nvidia-imex-ctl -N",
    .recognise = recognise,
    .opens = opens,
    .once = (const char *const[]){MATRIX, NULL},
    .read = streams_read,
    .read_stream = read_stream,
};
