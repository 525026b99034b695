/* SPDX-License-Identifier: Apache-2.0
 * Begins a leg: finds its account, and what each node must show. */
#include <math.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "tools/soak/book.h"

#define SHORTEST_INTERVAL_S 0.001
enum { MOST_GPUS = 64 };

static string_list hosts_of(struct arena *arena, const json_t *json, const char *key)
{
    string_list hosts = json_copy_list(arena, json, key);
    const char *text = json_get_text(json, key);
    struct error ignored;
    return text && hostlist_expand(arena, text, &hosts, &ignored) < 0 ? (string_list){0}
                                                                      : hosts;
}

static void read_planned(struct soak_account *account, const json_t *planned)
{
    size_t index;
    const json_t *fault;
    json_array_foreach(planned, index, fault) {
        const char *what = json_copy_text(account->arena, fault, "what");
        VEC_PUSH(account->arena, &account->planned,
                 (struct planned_fault){
                     what ? what : "a fault", hosts_of(account->arena, fault, "nodes"),
                     account->soak_began_s + json_get_number(fault, "from", NAN),
                     account->soak_began_s + json_get_number(fault, "until", NAN)});
    }
}

/* Faults are declared beforehand, so only the first leg's count. */
static struct soak_account *find_account(struct soak_book *book,
                                         const struct source *source,
                                         const json_t *preface,
                                         const struct piece_line *line)
{
    const char *soak = json_get_text(preface, "soak"),
               *load = json_get_text(preface, "load");
    const struct soak_account *first = NULL;
    VEC_EACH(entry, &book->accounts) {
        if (!text_equal((*entry)->soak, soak))
            continue;
        if (text_equal((*entry)->course.load, load))
            return *entry;
        first = *entry;
    }
    struct soak_account *account = ARENA_NEW(&book->arena, struct soak_account);
    *account =
        (struct soak_account){&book->arena,
                              *source,
                              arena_strdup(&book->arena, soak),
                              text_equal(load, "train"),
                              .course = {arena_strdup(&book->arena, load), line->at_us,
                                         json_get_number(preface, "interval", 0)},
                              .rate = NAN,
                              .line = line->number};
    account->sibling = first;
    account->terms.gpus = INFINITY;
    account->soak_began_s = first ? account_time(account, first->course.began_us) : 0;
    series_clear(&account->course.rate, 1);
    series_clear(&account->course.checkpoint_s, 1);
    read_planned(account, json_object_get(preface, "planned"));
    VEC_PUSH(&book->arena, &book->accounts, account);
    return account;
}

static void expect_ports(struct soak_account *account, const json_t *group)
{
    struct arena *scratch = &account->open.arena;
    string_list nodes = hosts_of(scratch, group, "nodes"),
                names = json_copy_list(scratch, group, "names"),
                rails = json_copy_list(account->arena, group, "rails");
    VEC_EACH(name, &nodes) {
        struct soak_node *node = map_get(&account->nodes_by_name, *name);
        for (size_t i = 0; node && i < names.count; i++) {
            struct soak_part *port = node_port(account, node, names.items[i], true);
            if (!port)
                continue;
            port->is_expected = node->lists_ports = true;
            port->rail = rails.count == names.count ? rails.items[i] : NULL;
        }
    }
}

static void expect_parts(struct soak_account *account, struct soak_leg *leg,
                         const string_list *hosts, const json_t *ports)
{
    size_t index;
    const json_t *group;
    VEC_EACH(name, hosts) {
        struct soak_node *node = account_node(account, *name);
        node->leg = leg;
        node->has_sampler = false;
        for (int gpu = 0; gpu < leg->gpus; gpu++)
            node_gpu(account, node, gpu)->is_expected = true;
    }
    json_array_foreach(ports, index, group)
        expect_ports(account, group);
    VEC_EACH(node, &account->nodes) {
        (*node)->host->is_expected = !leg->gpus && !(*node)->lists_ports;
        VEC_EACH(part, &(*node)->parts) {
            (*part)->last_ms = -1;
            (*part)->last_s = leg->fresh_s;
            (*part)->levels_s = NAN;
        }
    }
}

static bool makes_sense(const json_t *preface, const string_list *hosts)
{
    const char *load = json_get_text(preface, "load");
    int64_t gpus = json_get_integer(preface, "gpus", 0);
    return hosts->count && json_get_text(preface, "soak") &&
           (text_equal(load, "collective") || text_equal(load, "train")) && gpus >= 0 &&
           gpus <= MOST_GPUS && json_get_number(preface, "duration", 0) > 0 &&
           json_get_number(preface, "interval", 0) >= SHORTEST_INTERVAL_S &&
           json_get_number(preface, "port_interval", 0) >= SHORTEST_INTERVAL_S &&
           json_get_number(preface, "wait", 0) > 0;
}

static struct soak_leg *add_leg(struct soak_account *account,
                                const struct piece_line *line)
{
    struct soak_leg *leg = ARENA_NEW(account->arena, struct soak_leg);
    double at_s = account_time(account, line->at_us);
    *leg = (struct soak_leg){.from_s = at_s,
                             .until_s = at_s,
                             .fresh_s = fmax(at_s, account->now_s),
                             .piece_s = at_s,
                             .in_hand_s = at_s,
                             .line = line->number,
                             .first_span = account->loaded.count,
                             .progress_s = NAN,
                             .next_s = NAN,
                             .lost_s = NAN,
                             .sampler_ended_s = NAN,
                             .fault_s = NAN,
                             .relaunched_s = NAN,
                             .leader_ended_s = NAN};
    if (at_s < account->now_s)
        account_remark(account, SEVERITY_P2, NULL, line->number,
                       "a leg of the soak began %.0f s before the last one ended, by "
                       "the controller's clock; that time counts once",
                       account->now_s - at_s);
    account->now_s = leg->fresh_s;
    account->open = (struct leg_state){.progress_ms = NAN, .window_s = NAN};
    VEC_PUSH(account->arena, &account->legs, leg);
    return leg;
}

static void note_terms(struct soak_account *account, const struct soak_leg *leg)
{
    struct soak_terms *terms = &account->terms;
    *terms = (struct soak_terms){fmax(terms->interval_s, account->interval_s),
                                 fmax(terms->port_interval_s, account->port_interval_s),
                                 fmax(terms->warmup_s, account->warmup_s),
                                 fmax(terms->wait_s, account->wait_s),
                                 fmin(terms->gpus, (double)leg->gpus)};
}

/* A journal vouches for its pieces, and may know of a leg that never began. A file from
 * elsewhere has only the numbers to show that no leg was left out. */
static void count_leg(const struct soak_book *book, struct soak_account *account,
                      const struct source *source, int64_t number, unsigned line)
{
    int64_t last = 0;
    VEC_EACH(entry, &book->accounts)
        if (text_equal((*entry)->soak, account->soak) && (*entry)->leg_number > last)
            last = (*entry)->leg_number;
    if (source->origin == ORIGIN_IMPORTED && number > 1 && number - 1 > last)
        account_lose_lines(account, line, "a leg before this one is missing");
    account->leg_number = number > account->leg_number ? number : account->leg_number;
}

struct soak_account *preface_read(struct soak_book *book, const struct source *source,
                                  const json_t *preface, const struct piece_line *line)
{
    struct arena scratch = {0};
    struct soak_account *account = NULL;
    string_list hosts = hosts_of(&scratch, preface, "hosts");
    list_sort_unique(&hosts);
    if (makes_sense(preface, &hosts)) {
        account = find_account(book, source, preface, line);
        account->duration_s = json_get_number(preface, "duration", 0);
        account->interval_s = json_get_number(preface, "interval", 0);
        account->port_interval_s = json_get_number(preface, "port_interval", 0);
        account->warmup_s = json_get_number(preface, "warmup", 0);
        account->wait_s = json_get_number(preface, "wait", 0);
        struct soak_leg *leg = add_leg(account, line);
        leg->hosts = hosts.count;
        leg->host_list = text_join(account->arena, &hosts, ",");
        leg->gpus = json_get_integer(preface, "gpus", 0);
        expect_parts(account, leg, &hosts, json_object_get(preface, "ports"));
        note_terms(account, leg);
        count_leg(book, account, source, json_get_integer(preface, "leg", 0),
                  line->number);
    }
    arena_release(&scratch);
    return account;
}
