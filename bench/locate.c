/* SPDX-License-Identifier: Apache-2.0 */
/* Precision and recall of fault location, on seeded fabrics.
 * Usage: build/bench/locate [FABRICS [FIRST_SEED]]
 * Each miss and each false suspect goes to standard error. */

#include <stdio.h>

#include "analysis/pairing.h"
#include "base/text.h"
#include "locate_fabric.h"

enum { MOST_ROUNDS = 12, MOST_BATCHES = 4, KINDS = SUSPECT_PATH + 1 };

/* A fault is masked unless repairing it alone would gain this much on some path. */
#define VISIBLE_SHARE 0.8501

struct score {
    size_t planted[KINDS], found[KINDS], named[KINDS];
    size_t masked, masked_found;
    size_t undecided, undecided_true; /* suspects that still have alternatives */
    size_t healthy, healthy_clean;
    size_t long_plans, most_rounds, cut_short, wanted, most_wanted;
};

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

/* Returns the rounds of the whole plan, of which at most MOST_ROUNDS are measured. */
static size_t measure_plan(struct arena *arena, struct fabric *fabric, uint64_t seed)
{
    struct pairing *pairing = pairing_make(
        arena, &(struct pairing_request){fabric->nodes, fabric->rails,
                                         &fabric->topology, COVERAGE_TOPOLOGY, seed});
    size_t rounds = pairing_rounds(pairing);
    pairing_cases cases = {0};
    for (size_t round = 0; round < rounds && round < MOST_ROUNDS; round++)
        pairing_round(pairing, round, arena, &cases);
    /* One path's fault is put where the plan looks, or no sample would ever show it. */
    for (uint64_t i = 0; i < seed % (MOST_FAULTS + 1) && cases.count; i++) {
        const struct pairing_case *at =
            &cases.items[sim_random_below(&fabric->random, (int)cases.count)];
        fabric_plant(arena, fabric, (struct end){(int)at->node, at->rail},
                     (struct end){(int)at->peer, at->peer_rail});
    }
    VEC_EACH(at, &cases)
        fabric_measure(arena, fabric, (struct end){(int)at->node, at->rail},
                       (struct end){(int)at->peer, at->peer_rail}, false);
    return rounds;
}

/* Each path once, in the first round in which both of its ports are free. What does not
 * fit into `left` rounds is not measured. Returns the rounds that were used. */
static size_t measure_wanted(struct arena *arena, struct fabric *fabric,
                             const struct location *location, size_t left)
{
    unsigned *busy = ARENA_ARRAY(arena, unsigned, fabric->nodes.count *RAILS);
    size_t used = 0;
    VEC_EACH(path, &location->wanted) {
        struct end a = fabric_end(path->node, path->rail),
                   b = fabric_end(path->peer, path->peer_rail);
        unsigned *at_a = &busy[a.node * RAILS + a.rail],
                 *at_b = &busy[b.node * RAILS + b.rail];
        size_t round = 0;
        while ((*at_a | *at_b) >> round & 1)
            round++;
        if (round >= left)
            continue;
        *at_a |= 1U << round;
        *at_b |= 1U << round;
        used = larger(used, round + 1);
        fabric_measure(arena, fabric, a, b, true);
    }
    return used;
}

static bool is_masked(const struct fabric *fabric, const struct fault *fault)
{
    VEC_EACH(sample, &fabric->samples) {
        struct end a = fabric_end(sample->node, sample->rail),
                   b = fabric_end(sample->peer, sample->peer_rail);
        if (fabric_share(fabric, a, b, NULL) <
            fabric_share(fabric, a, b, fault) * VISIBLE_SHARE)
            return false;
    }
    return true;
}

static void tell(uint64_t seed, const struct fabric *fabric, const char *what,
                 const struct suspect *part, double share)
{
    fprintf(stderr, "seed %llu (%zu nodes, %d a leaf): %s %s %s %s %s at %.2f\n",
            (unsigned long long)seed, fabric->nodes.count, fabric->per_leaf, what,
            suspect_kind_names[part->kind],
            part->node   ? part->node
            : part->leaf ? part->leaf
                         : "-",
            part->peer ? part->peer : "-", part->rail ? part->rail : "-", share);
}

static void add_score(struct score *score, uint64_t seed, const struct fabric *fabric,
                      const struct location *location)
{
    VEC_EACH(fault, &fabric->faults) {
        struct suspect name = fabric_name(fabric, fault);
        bool is_found = false, masked = is_masked(fabric, fault);
        VEC_EACH(suspect, &location->suspects)
            is_found |= suspect_is_same(suspect, &name);
        score->planted[fault->kind]++;
        score->found[fault->kind] += is_found;
        score->masked += masked;
        score->masked_found += masked && is_found;
        if (!is_found)
            tell(seed, fabric, masked ? "masked" : "missed", &name, fault->share);
    }
    VEC_EACH(suspect, &location->suspects) {
        bool is_true = false, is_undecided = suspect->alternatives.count > 0;
        VEC_EACH(fault, &fabric->faults) {
            struct suspect name = fabric_name(fabric, fault);
            is_true |= suspect_is_same(suspect, &name);
        }
        score->named[suspect->kind]++;
        score->undecided += is_undecided;
        score->undecided_true += is_undecided && is_true;
        if (!is_true)
            tell(seed, fabric, is_undecided ? "undecided" : "false", suspect,
                 suspect->evidence.rate / suspect->evidence.usual);
    }
    score->healthy += !fabric->faults.count;
    score->healthy_clean += !fabric->faults.count && !location->suspects.count &&
                            !location->groups.count && !location->is_widespread;
}

static void try_fabric(struct score *score, uint64_t seed)
{
    struct arena arena = {0};
    struct fabric fabric;
    struct location location;
    fabric_draw(&arena, &fabric, seed);
    size_t rounds = measure_plan(&arena, &fabric, seed), planned = fabric.samples.count;
    score->long_plans += rounds > MOST_ROUNDS;
    rounds = rounds < MOST_ROUNDS ? rounds : MOST_ROUNDS;
    for (int batch = 0;; batch++) {
        location = locate(&arena, &(struct locate_request){&fabric.topology,
                                                           fabric.samples.items,
                                                           fabric.samples.count, 0});
        if (!location.wanted.count || batch == MOST_BATCHES || rounds == MOST_ROUNDS)
            break;
        rounds += measure_wanted(&arena, &fabric, &location, MOST_ROUNDS - rounds);
    }
    score->cut_short += location.wanted.count > 0;
    score->most_rounds = larger(score->most_rounds, rounds);
    score->wanted += fabric.samples.count - planned;
    score->most_wanted = larger(score->most_wanted, fabric.samples.count - planned);
    add_score(score, seed, &fabric, &location);
    arena_release(&arena);
}

static double print_share(const char *what, size_t part, size_t whole)
{
    double share = whole ? (double)part / (double)whole : 1;
    printf("%-44s %.4f (%zu of %zu)\n", what, share, part, whole);
    return share;
}

static bool print_score(const struct score *score, int64_t fabrics)
{
    size_t planted = 0, found = 0, named = 0;
    printf("%-8s %8s %8s %8s\n", "kind", "planted", "found", "named");
    for (int kind = 0; kind < KINDS; kind++) {
        printf("%-8s %8zu %8zu %8zu\n", suspect_kind_names[kind], score->planted[kind],
               score->found[kind], score->named[kind]);
        planted += score->planted[kind];
        found += score->found[kind];
        named += score->named[kind];
    }
    double precision = print_share("precision, of all suspects", found, named);
    print_share("precision, of those with no alternative",
                found - score->undecided_true, named - score->undecided);
    print_share("recall, of all planted faults", found, planted);
    double recall = print_share("recall, of those that no other fault masks",
                                found - score->masked_found, planted - score->masked);
    double clean = print_share("healthy fabrics with no suspect", score->healthy_clean,
                               score->healthy);
    printf("%lld fabrics in at most %zu rounds; %zu plans were cut short, and %zu "
           "fabrics still wanted paths\n",
           (long long)fabrics, score->most_rounds, score->long_plans, score->cut_short);
    printf(
        "wanted paths: %.1f a fabric, %zu at most; measured once each, and counted by "
        "the rounds\nof disjoint pairs that they need\n",
        (double)score->wanted / (double)fabrics, score->most_wanted);
    return precision >= 0.98 && recall >= 0.98 && clean >= 0.99;
}

int main(int argc, char **argv)
{
    int64_t fabrics = 1200, first = 0;
    if (argc > 3 || (argc > 1 && (!integer_parse(argv[1], &fabrics) || fabrics < 1)) ||
        (argc > 2 && (!integer_parse(argv[2], &first) || first < 0))) {
        fputs("usage: locate [FABRICS [FIRST_SEED]]\n", stderr);
        return 2;
    }
    struct score score = {0};
    for (int64_t i = 0; i < fabrics; i++)
        try_fabric(&score, (uint64_t)first + (uint64_t)i);
    bool is_met = print_score(&score, fabrics);
    printf(
        "target %s: precision and recall of 0.98, and 0.99 of healthy fabrics clean\n",
        is_met ? "met" : "MISSED");
    return is_met ? 0 : 1;
}
