/* SPDX-License-Identifier: Apache-2.0 */
#include "sim/programs/sensors.h"

#include <math.h>

#define DAY_S 86400.0
#define WANDERS_S 900.0 /* how long clocks and temperatures remember */
#define HEATS_S 90.0
#define MHZ_A_DEGREE 3.0
#define DECLINE_CELSIUS 10.0
enum { TOP_MHZ = 1980, MHZ_STEP = 15, MEMORY_MHZ = 2619, LOAD_MIB = 13400 };
enum { MOST_DIGITS = 20 };

/* Rows are most of the simulator's work, and printf would be most of that. */
static void print_row(struct buffer *out, char kind, const double *values, size_t count)
{
    char *start = buffer_reserve(out, (MOST_DIGITS + 1) * count + 2), *at = start;
    *at++ = kind;
    for (size_t i = 0; i < count; i++) {
        char digits[MOST_DIGITS];
        int length = 0;
        uint64_t rest = values[i] > 0 ? (uint64_t)values[i] : 0;
        do
            digits[length++] = (char)('0' + rest % 10);
        while (rest /= 10);
        *at++ = ' ';
        while (length)
            *at++ = digits[--length];
    }
    *at++ = '\n';
    buffer_cut(out, out->length + (size_t)(at - start));
}

static double count_until(struct sim_trickle *trickle, double at_s)
{
    while (trickle->next_s <= at_s) {
        trickle->next_s -=
            trickle->mean_gap_s * log(1 - sim_random_between(&trickle->random, 0, 1));
        trickle->count++;
    }
    return trickle->count;
}

/* One part in `one_in` has such events, up to `most_a_day` on average. It starts with
 * those of the days since its node booted. */
static struct sim_trickle trickle_of(const struct sim_sensors *sensors,
                                     struct sim_random *identity, int one_in,
                                     double most_a_day)
{
    struct sim_trickle trickle = {
        {sim_random_bits(identity)},
        DAY_S / sim_random_between(identity, most_a_day / 10, most_a_day),
        sim_random_below(identity, one_in) ? INFINITY : sensors->booted_s};
    count_until(&trickle, sensors->booted_s);
    trickle.count = 0;
    return trickle;
}

static void open_parts(struct sim_sensors *sensors, int part)
{
    struct sim_random identity =
        sim_random_for(sensors->cluster->seed, "sensors",
                       (uint64_t)sensors->node->index * SIM_GPUS + (uint64_t)part);
    struct sim_gpu_sensors *gpu = &sensors->gpus[part];
    struct sim_port_sensors *port = &sensors->ports[part];
    bool is_old = sensors->booted_s < 0;
    gpu->usual_mhz = 1740 * sim_random_noise(&identity, 0.015);
    gpu->usual_celsius = 65 * sim_random_noise(&identity, 0.05);
    gpu->corrected = trickle_of(sensors, &identity, 50, 2);
    gpu->replays = trickle_of(sensors, &identity, 50, 2);
    port->symbols = trickle_of(sensors, &identity, 10, 10);
    port->resent = trickle_of(sensors, &identity, 4, 50);
    port->waits_a_gb = 2000 * sim_random_noise(&identity, 0.25);
    port->old_flaps = is_old * sim_random_below(&identity, 3);
    port->old_errors = is_old * sim_random_below(&identity, 20);
    port->old_kb = is_old * sim_random_between(&identity, 1e9, 1e11);
}

void sim_sensors_open(struct sim_sensors *sensors, struct sim_call *call, double at_s)
{
    struct sim_random identity =
        sim_random_for(call->cluster->seed, "host", (uint64_t)call->node->index);
    const struct sim_mishap *reboot =
        sim_soak_mishap(call->cluster, SIM_REBOOT, call->node, -1);
    *sensors = (struct sim_sensors){call->cluster, call->node, call->history,
                                    call->random, .ports_read_s = at_s};
    sensors->booted_s = -DAY_S * sim_random_between(&identity, 1, 10);
    if (reboot && at_s >= reboot->until_s)
        sensors->booted_s = sim_soak_booted_s(reboot);
    sensors->room_gain = sim_random_between(&identity, 0.6, 1.4);
    sensors->settles_s = sim_random_between(&identity, 120, 600);
    sensors->process_kib = 2.4e6 * sim_random_noise(&identity, 0.02);
    for (int part = 0; part < SIM_GPUS; part++)
        open_parts(sensors, part);
}

/* What all GPUs of a node share at one time. */
struct moment {
    double at_s, ms, room, kept;
    bool is_loaded;
    double loaded_s, warmth; /* since the load began; and from 0 to 1 */
};

static double corrected_errors(struct sim_sensors *sensors, int index, double at_s)
{
    const struct sim_mishap *creep =
        sim_soak_mishap(sensors->cluster, SIM_ECC_CREEP, sensors->node, index);
    double progress = sim_mishap_progress(creep, at_s);
    return count_until(&sensors->gpus[index].corrected, at_s) +
           (creep ? ceil(creep->size * progress * progress) : 0);
}

static void read_gpu(struct sim_sensors *sensors, int index, const struct moment *now,
                     struct buffer *out)
{
    const struct sim_gpu *gpu = &sensors->node->gpus[index];
    const struct sim_mishap *decline =
        sim_soak_mishap(sensors->cluster, SIM_DECLINE, sensors->node, index);
    struct sim_gpu_sensors *own = &sensors->gpus[index];
    struct sim_random *random = &sensors->random;
    double progress = sim_mishap_progress(decline, now->at_s),
           usual = gpu->overheats ? 87 : own->usual_celsius,
           excess = now->room + 0.7 * sim_wander_on(&own->heat, now->kept, random) -
                    (usual - 32) * (1 - now->warmth),
           celsius = usual + excess + DECLINE_CELSIUS * progress,
           mhz = (own->usual_mhz - MHZ_A_DEGREE * excess +
                  10 * sim_wander_on(&own->clock, now->kept, random)) *
                 sim_random_noise(random, 0.006) * sim_gpu_clock_share(gpu) *
                 (decline ? 1 - decline->size * progress : 1);
    bool on = now->is_loaded;
    double row[] = {now->ms,
                    index,
                    on ? fmin(TOP_MHZ, MHZ_STEP * round(mhz / MHZ_STEP)) : TOP_MHZ,
                    MEMORY_MHZ,
                    celsius,
                    celsius + 6,
                    (on ? 690 : 72) * sim_random_noise(random, 0.008),
                    sim_clock_events(gpu, on),
                    on ? 100 : 0,
                    on ? LOAD_MIB + 64 * (now->loaded_s > sensors->settles_s) : 1,
                    corrected_errors(sensors, index, now->at_s),
                    gpu->ecc_uncorrected,
                    count_until(&own->replays, now->at_s)};
    print_row(out, 'g', row, COUNT_OF(row));
}

/* A process takes its last tenth in the first minutes, as its pools fill. */
static void read_host(struct sim_sensors *sensors, const struct moment *now,
                      struct buffer *out)
{
    const struct sim_mishap *leak =
        sim_soak_mishap(sensors->cluster, SIM_LEAK, sensors->node, -1);
    double usual =
               now->is_loaded * sensors->process_kib *
               (1 - 0.1 * exp(-now->loaded_s / sensors->settles_s) +
                0.002 * sim_wander_on(&sensors->memory, now->kept, &sensors->random)),
           leaked = leak ? usual * leak->size * now->loaded_s / leak->until_s : 0,
           total = usual * SIM_GPUS + leaked,
           row[] = {now->ms, 0,
                    total / 1024 + 21000 * sim_random_noise(&sensors->random, 0.01),
                    usual + leaked, total};
    print_row(out, 'h', row, COUNT_OF(row));
}

void sim_sensors_read_gpus(struct sim_sensors *sensors, double at_s, double interval_s,
                           int64_t ms, struct buffer *out)
{
    const struct sim_history *history = sensors->history;
    struct moment now = {at_s, (double)ms,
                         sensors->room_gain * sim_soak_room(sensors->cluster, at_s),
                         exp(-interval_s / WANDERS_S),
                         at_s > history->load_from_s && at_s < history->load_until_s};
    now.loaded_s = now.is_loaded ? at_s - history->load_from_s : 0;
    now.warmth = 1 - exp(-now.loaded_s / HEATS_S);
    for (int gpu = 0; gpu < SIM_GPUS; gpu++)
        if (!sensors->node->gpus[gpu].lost)
            read_gpu(sensors, gpu, &now, out);
    read_host(sensors, &now, out);
}

static void read_port(struct sim_sensors *sensors, int rail, double at_s, int64_t ms,
                      struct buffer *out)
{
    const struct sim_port *port = &sensors->node->ports[rail];
    const struct sim_mishap *flap = sim_soak_mishap(sensors->cluster, SIM_FLAP,
                                                    sensors->node, rail),
                            *slow = sim_soak_mishap(sensors->cluster, SIM_SLOW_LINK,
                                                    sensors->node, rail);
    struct sim_port_sensors *own = &sensors->ports[rail];
    double kb = own->old_kb +
                (port->gbps > 0) * sensors->history->sent_kb[sensors->node->index],
           slow_s = slow ? fmax(0, at_s - slow->from_s) : 0,
           row[] = {(double)ms,
                    rail,
                    port->gbps > 0 && !sim_mishap_is_on(flap, at_s),
                    1000 * (port->gbps > 0 ? port->gbps : SIM_PORT_GBPS),
                    kb,
                    kb,
                    own->old_flaps + (flap && at_s >= flap->from_s) +
                        at_s / 3600 * port->flaps_an_hour,
                    count_until(&own->symbols, at_s),
                    own->old_errors,
                    kb / 1e6 * own->waits_a_gb + 2e6 * slow_s,
                    count_until(&own->resent, at_s) + 40 * slow_s};
    print_row(out, 'p', row, COUNT_OF(row));
}

void sim_sensors_read_ports(struct sim_sensors *sensors, double at_s, int64_t ms,
                            struct buffer *out)
{
    struct sim_history *history = sensors->history;
    double from_s = fmax(sensors->ports_read_s, history->load_from_s),
           until_s = fmin(at_s, history->load_until_s);
    history->sent_kb[sensors->node->index] +=
        fmax(0, until_s - from_s) * history->rail_kb_s *
        sim_soak_pace(sensors->cluster, (from_s + at_s) / 2) *
        sim_random_noise(&sensors->random, 0.004);
    sensors->ports_read_s = at_s;
    for (int rail = 0; rail < SIM_RAILS; rail++)
        read_port(sensors, rail, at_s, ms, out);
}
