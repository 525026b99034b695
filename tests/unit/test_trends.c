/* SPDX-License-Identifier: Apache-2.0 */
/* Trends and their causes, on courses that are made here. */
#include "analysis/soak/trends.h"
#include "base/text.h"
#include "unit.h"

enum { BINS = 96, GPUS = 4, BIN_S = 900, HALF = BINS / 2 };
/* The limits of the profile. */
#define MOST_DECLINE 3
#define MOST_CLOCK_DECLINE 3
#define MOST_CREEP 3
#define MOST_GROWTH 5

static struct arena arena;
static struct soak_course course;
static trend_list figures;
static uint64_t seed;

static double uniform(void)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return ((double)(seed >> 11) + 0.5) / 0x1p53;
}

static void fill(struct soak_series *series, double level, double noise)
{
    for (size_t bin = 0; bin < COURSE_BINS; bin++) {
        double normal =
            noise > 0 ? sqrt(-2 * log(uniform())) * cos(2 * M_PI * uniform()) : 0;
        series->bins[bin] = bin < BINS ? (float)(level * (1 + noise * normal)) : NAN;
    }
}

/* From the bin `from`, and fully by the bin `until`. */
static void bend(struct soak_series *series, int from, int until, double factor,
                 double added)
{
    for (int bin = from; bin < BINS; bin++) {
        double part = fmin(1, (bin - from + 1.0) / (until - from + 1));
        series->bins[bin] =
            (float)(series->bins[bin] * (1 + (factor - 1) * part) + added * part);
    }
}

static struct soak_series *gpu(size_t node, size_t index, enum gpu_series series)
{
    return &course.nodes.items[node].gpus.items[index]->series[series];
}

static struct soak_series *port(size_t node, enum port_series series)
{
    return &course.nodes.items[node].ports.items[0]->series[series];
}

static struct soak_series *host(size_t node, enum node_series series)
{
    return &course.nodes.items[node].series[series];
}

static void make_healthy(size_t nodes, int gpus)
{
    static const double gpu_levels[] = {1900, 65, 690, 0, 70000, 0, 0},
                        port_levels[] = {400000, 300000, 0, 50, 0, 0};
    arena_release(&arena);
    course = (struct soak_course){"collective", .bin_s = BIN_S, .bins = BINS};
    fill(&course.rate, 360, 0.003);
    fill(&course.checkpoint_s, NAN, 0);
    VEC_PUSH(&arena, &course.lives, (struct course_life){0, BINS * BIN_S});
    for (size_t i = 0; i < nodes; i++) {
        struct course_node node = {arena_printf(&arena, "n%zu", i)};
        fill(&node.series[NODE_MEMORY], 4000, 0.002);
        fill(&node.series[NODE_LAST], 100.0 / (double)nodes, 0.2);
        for (int index = 0; index < gpus; index++) {
            struct course_gpu *own = ARENA_NEW(&arena, struct course_gpu);
            own->index = index;
            for (size_t s = 0; s < COUNT_OF(gpu_levels); s++)
                fill(&own->series[s], gpu_levels[s], s <= GPU_TEMPERATURE ? 0.005 : 0);
            VEC_PUSH(&arena, &node.gpus, own);
        }
        struct course_port *own = ARENA_NEW(&arena, struct course_port);
        own->name = "mlx5_0/1";
        for (size_t s = 0; s < COUNT_OF(port_levels); s++)
            fill(&own->series[s], port_levels[s], s == PORT_WAITS ? 0.2 : 0);
        VEC_PUSH(&arena, &node.ports, own);
        VEC_PUSH(&arena, &course.nodes, node);
    }
}

/* The highest, after a new survey. */
static const struct trend_figure *worst(const char *metric)
{
    const struct trend_figure *found = NULL;
    figures = soak_trends(&arena, &course);
    VEC_EACH(figure, &figures)
        if (text_equal(figure->metric, metric) &&
            (!found || figure->value > found->value))
            found = figure;
    assert_non_null(found);
    return found;
}

static size_t count_of(const char *metric)
{
    size_t count = 0;
    VEC_EACH(figure, &figures)
        count += text_equal(figure->metric, metric);
    return count;
}

static const struct trend_figure *assert_cause(const char *node, const char *signal)
{
    const struct trend_figure *cause = worst("soak.cause");
    assert_int_equal(count_of("soak.cause"), 1);
    assert_string_equal(cause->part, signal);
    assert_string_equal(cause->node ? cause->node : "", node);
    return cause;
}

UNIT_TEST(a_slope_a_step_and_a_late_drop_are_measured_and_placed)
{
    static const int shapes[][3] = {
        {0, BINS - 1, 12}, {HALF, HALF, 0}, {BINS - 4, BINS - 4, 0}, {60, BINS - 1, 8}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        make_healthy(1, 0);
        bend(&course.rate, shapes[i][0], shapes[i][1], 0.95, 0);
        const struct trend_figure *decline = worst("soak.decline");
        assert_near(decline->value, 5, 0.7);
        assert_near(decline->from_s / BIN_S, shapes[i][0], shapes[i][2]);
    }
}

UNIT_TEST(a_slow_start_hides_no_late_drop)
{
    make_healthy(1, 0);
    bend(&course.rate, 15, 15, 1.1, 0);
    bend(&course.rate, 85, 85, 0.92, 0);
    const struct trend_figure *decline = worst("soak.decline");
    assert_near(decline->value, 8, 1);
    assert_near(decline->from_s, 85 * BIN_S, BIN_S);
}

UNIT_TEST(a_daily_swing_and_outliers_are_no_decline)
{
    for (int phase = 0; phase < BINS; phase += 4) {
        make_healthy(1, 0);
        for (int bin = 0; bin < BINS; bin++)
            course.rate.bins[bin] *=
                (float)(1 + 0.01 * sin(2 * M_PI * (bin + phase) / BINS));
        course.rate.bins[0] *= 2;
        course.rate.bins[BINS - 1] /= 2;
        course.rate.bins[phase] = NAN;
        assert_true(worst("soak.decline")->value < MOST_DECLINE);
    }
}

UNIT_TEST(too_few_bins_give_no_figure)
{
    for (size_t bins = 0; bins < 8; bins++) {
        make_healthy(2, 1);
        course.load = "train";
        course.bins = bins;
        figures = soak_trends(&arena, &course);
        assert_int_equal(count_of("soak.memory_growth"), 4);
        VEC_EACH(figure, &figures)
            assert_true(figure->reason || figure->text);
    }
}

UNIT_TEST(a_clock_is_held_against_the_fleet_or_else_itself)
{
    make_healthy(2, GPUS);
    for (size_t i = 0; i < (size_t)2 * GPUS; i++)
        bend(gpu(i / GPUS, i % GPUS, GPU_CLOCK), 0, BINS - 1, 0.94, 0);
    assert_true(worst("soak.clock_decline")->value < MOST_CLOCK_DECLINE);
    bend(gpu(1, 2, GPU_CLOCK), 70, 70, 0.9, 0);
    const struct trend_figure *decline = worst("soak.clock_decline");
    assert_near(decline->value, 10, 1.5);
    assert_true(text_equal(decline->node, "n1") && decline->gpu == 2);
    assert_near(decline->from_s, 70 * BIN_S, BIN_S);

    make_healthy(1, 1);
    bend(gpu(0, 0, GPU_CLOCK), 0, BINS - 1, 0.9, 0);
    assert_near(worst("soak.clock_decline")->value, 10, 1);

    make_healthy(1, 3);
    bend(gpu(0, 0, GPU_CLOCK), HALF, HALF, 1.1, 0);
    bend(gpu(0, 1, GPU_CLOCK), HALF, HALF, 1.1, 0);
    assert_true(worst("soak.clock_decline")->value < MOST_CLOCK_DECLINE);
}

UNIT_TEST(errors_creep_but_a_burst_or_a_stray_does_not)
{
    make_healthy(1, GPUS);
    float *bins = gpu(0, 1, GPU_CORRECTED)->bins;
    bins[11] = bins[12] = 5000;
    bins[70] = 1;
    assert_true(worst("soak.ecc_creep")->value <= MOST_CREEP);
    for (int bin = 72; bin < BINS; bin += 3)
        gpu(0, 3, GPU_CORRECTED)->bins[bin] = 1;
    const struct trend_figure *creep = worst("soak.ecc_creep");
    assert_true(creep->value > MOST_CREEP && creep->gpu == 3);
    assert_near(creep->from_s, 72 * BIN_S, 0);
}

UNIT_TEST(a_larger_fleet_and_a_longer_soak_have_more_strays)
{
    /* The least counts that Poisson(2 a day) exceeds in under 1 of 100 x GPUs. */
    static const struct {
        size_t nodes;
        double days;
        float strays;
    } cases[] = {{1, 1, 7}, {64, 1, 10}, {8, 7, 28}, {64, 1.0 / 24, 3}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        make_healthy(cases[i].nodes, GPUS);
        course.bin_s *= cases[i].days;
        course.lives.items[0].until_s *= cases[i].days;
        float *bins = gpu(0, 1, GPU_CORRECTED)->bins;
        bins[0] = bins[20] = 1;
        bins[40] = cases[i].strays - 2;
        assert_near(worst("soak.ecc_creep")->value, 0, 0);
        bins[60] = 1;
        assert_near(worst("soak.ecc_creep")->value, 3, 0);
    }
}

UNIT_TEST(only_a_node_that_comes_to_hold_the_rate_back_straggles)
{
    make_healthy(4, 0);
    fill(host(2, NODE_LAST), 100, 0);
    bend(host(1, NODE_LAST), HALF, HALF, 0, 100);
    assert_near(worst("soak.straggle")->value, 0, 0);
    bend(&course.rate, 80, 80, 0.9, 0);
    assert_near(worst("soak.straggle")->value, 0, 0);
    bend(host(3, NODE_LAST), 80, 80, 0, 95);
    assert_near(worst("soak.straggle")->value, 95, 0);
    assert_cause("n3", "last");
    /* It is last for another's link. */
    bend(port(0, PORT_RATE), 80, 80, 0.5, 0);
    assert_near(worst("soak.straggle")->value, 0, 0);
    assert_cause("n0", "link_rate");
}

static void add_sawtooth(struct soak_series *series, int period, double height)
{
    for (int bin = 0; bin < BINS; bin++)
        series->bins[bin] += (float)(height * (bin % period) / period);
}

UNIT_TEST(warming_up_a_step_and_a_sawtooth_are_no_leak)
{
    for (int period = 2; period < HALF; period++) {
        make_healthy(1, 0);
        struct soak_series *memory = host(0, NODE_MEMORY);
        bend(memory, 0, 10, 1, 2000);
        bend(memory, 2 * period - 2, 2 * period - 1, 1, 1500);
        assert_true(worst("soak.memory_growth")->value < MOST_GROWTH);
        make_healthy(1, 0);
        add_sawtooth(host(0, NODE_MEMORY), period, 2000);
        assert_true(worst("soak.memory_growth")->value < MOST_GROWTH);
    }
    fill(host(0, NODE_MEMORY), 20, 0);
    bend(host(0, NODE_MEMORY), 0, BINS - 1, 2, 0);
    assert_near(worst("soak.memory_growth")->value, 0, 0);
}

UNIT_TEST(a_leak_shows_under_a_sawtooth_late_and_across_a_restart)
{
    make_healthy(2, 1);
    bend(host(1, NODE_MEMORY), 0, BINS - 1, 1, 1000);
    add_sawtooth(host(1, NODE_MEMORY), 4, 2000);
    assert_near(worst("soak.memory_growth")->value, 25, 3);

    make_healthy(2, 1);
    bend(gpu(1, 0, GPU_MEMORY), 60, BINS - 1, 1, 7000);
    const struct trend_figure *growth = worst("soak.memory_growth");
    assert_near(growth->value, 10, 2.5);
    assert_true(text_equal(growth->node, "n1") && growth->gpu == 0);
    assert_near(growth->from_s / BIN_S, 60, 8);

    make_healthy(1, 0);
    add_sawtooth(host(0, NODE_MEMORY), HALF, 2000);
    course.lives.items->until_s = HALF * BIN_S;
    VEC_PUSH(&arena, &course.lives, (struct course_life){HALF * BIN_S, BINS * BIN_S});
    assert_near(worst("soak.memory_growth")->value, 50, 5);
}

UNIT_TEST(checkpoints_slow_down_but_one_slow_save_is_no_trend)
{
    make_healthy(1, 0);
    course.load = "train";
    for (int bin = 5; bin < BINS; bin += 10)
        course.checkpoint_s.bins[bin] = bin < 90 ? 20 : 200;
    assert_near(worst("soak.checkpoint_growth")->value, 0, 0);
    bend(&course.checkpoint_s, HALF, HALF, 1.5, 0);
    assert_near(worst("soak.checkpoint_growth")->value, 50, 0.1);
}

UNIT_TEST(a_slowed_link_is_named_and_not_its_victims)
{
    make_healthy(4, 1);
    bend(&course.rate, HALF, HALF, 0.4, 0);
    for (size_t i = 0; i < 4; i++) {
        bend(port(i, PORT_TRAFFIC), HALF, HALF, 0.4, 0);
        bend(gpu(i, 0, GPU_POWER), HALF, HALF, 0.6, 0);
        bend(port(i, PORT_WAITS), HALF, HALF, 1, 500);
    }
    assert_cause("", "shared");
    bend(port(2, PORT_WAITS), HALF, HALF, 1, 20000);
    const struct trend_figure *cause = assert_cause("n2", "waits");
    assert_string_equal(cause->port, "mlx5_0/1");
    assert_near(cause->from_s, HALF * BIN_S, 0);
    bend(port(3, PORT_WAITS), HALF, HALF, 1, 15000);
    assert_cause("", "shared");
    bend(port(1, PORT_ERRORS), HALF, HALF, 1, 300);
    assert_cause("n1", "errors");
}

UNIT_TEST(restarts_of_the_load_do_not_hide_a_slowed_link)
{
    make_healthy(2, 1);
    bend(&course.rate, HALF, HALF, 0.1, 0);
    bend(port(1, PORT_WAITS), HALF, HALF, 1, 20000);
    for (int bin = HALF + 8; bin < BINS; bin++) {
        if (bin % 3) {
            course.rate.bins[bin] = NAN;
            port(1, PORT_WAITS)->bins[bin] = 0;
        }
    }
    assert_cause("n1", "waits");
}

UNIT_TEST(a_hot_gpu_a_hot_node_and_a_warm_room_are_told_apart)
{
    make_healthy(4, GPUS);
    bend(&course.rate, 0, BINS - 1, 0.95, 0);
    assert_cause("", "unseen");
    for (size_t i = 0; i < (size_t)4 * GPUS; i++) {
        bend(gpu(i / GPUS, i % GPUS, GPU_CLOCK), 0, BINS - 1, 0.93, 0);
        if (i == 0)
            assert_int_equal(assert_cause("n0", "clock")->gpu, 0);
        if (i == GPUS - 1)
            assert_int_equal(assert_cause("n0", "clock")->gpu, -1);
    }
    assert_mentions(assert_cause("", "shared")->text, "clock of 16 of 16 GPUs fell");
}

UNIT_TEST(what_moved_at_another_time_is_not_named)
{
    for (int other = 10; other < BINS - 4; other += 8) {
        make_healthy(4, 1);
        bend(&course.rate, 46, 46, 0.9, 0);
        bend(gpu(1, 0, GPU_CLOCK), other, other, 0.8, 0);
        bend(port(2, PORT_WAITS), other, other, 1, 9000);
        fill(port(3, PORT_ERRORS), 1000, 0.3);
        assert_cause("", "unseen");
    }
}

UNIT_TEST(a_dip_has_a_cause_though_it_is_no_decline)
{
    make_healthy(4, 1);
    for (int bin = 30; bin < 50; bin++) {
        course.rate.bins[bin] *= 0.8F;
        gpu(2, 0, GPU_CLOCK)->bins[bin] *= 0.75F;
    }
    assert_true(worst("soak.decline")->value < 1);
    assert_near(assert_cause("n2", "clock")->from_s, 30 * BIN_S, 0);
}

UNIT_TEST(a_healthy_fleet_passes_and_its_outline_stays_small)
{
    make_healthy(2, GPUS);
    assert_true(worst("soak.decline")->value < 1);
    size_t small = count_of("soak.course");
    make_healthy(128, GPUS);
    figures = soak_trends(&arena, &course);
    VEC_EACH(figure, &figures)
        assert_true(figure->text || figure->value < 2);
    assert_int_equal(count_of("soak.course"), small);
    assert_int_equal(count_of("soak.cause"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slope_a_step_and_a_late_drop_are_measured_and_placed),
        cmocka_unit_test(a_slow_start_hides_no_late_drop),
        cmocka_unit_test(a_daily_swing_and_outliers_are_no_decline),
        cmocka_unit_test(too_few_bins_give_no_figure),
        cmocka_unit_test(a_clock_is_held_against_the_fleet_or_else_itself),
        cmocka_unit_test(errors_creep_but_a_burst_or_a_stray_does_not),
        cmocka_unit_test(a_larger_fleet_and_a_longer_soak_have_more_strays),
        cmocka_unit_test(only_a_node_that_comes_to_hold_the_rate_back_straggles),
        cmocka_unit_test(warming_up_a_step_and_a_sawtooth_are_no_leak),
        cmocka_unit_test(a_leak_shows_under_a_sawtooth_late_and_across_a_restart),
        cmocka_unit_test(checkpoints_slow_down_but_one_slow_save_is_no_trend),
        cmocka_unit_test(a_slowed_link_is_named_and_not_its_victims),
        cmocka_unit_test(restarts_of_the_load_do_not_hide_a_slowed_link),
        cmocka_unit_test(a_hot_gpu_a_hot_node_and_a_warm_room_are_told_apart),
        cmocka_unit_test(what_moved_at_another_time_is_not_named),
        cmocka_unit_test(a_dip_has_a_cause_though_it_is_no_decline),
        cmocka_unit_test(a_healthy_fleet_passes_and_its_outline_stays_small),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    arena_release(&arena);
    return failed;
}
