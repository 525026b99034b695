/* SPDX-License-Identifier: Apache-2.0 */
#include "sim/program.h"

#include <string.h>

enum { STATUS_NOT_FOUND = 127 };

extern const struct sim_program sim_inventory, sim_gpu_burn, sim_gpu_memory,
    sim_gpu_copy, sim_counters, sim_rdma_engines, sim_verbs, sim_collective, sim_train,
    sim_storage;
extern const struct sim_program sim_scheduler, sim_traffic, sim_inference, sim_drill;
extern const struct sim_program sim_telemetry, sim_aftermath;

static const struct sim_program *const programs[] = {
    &sim_telemetry,  &sim_aftermath,  &sim_inventory, &sim_gpu_burn,
    &sim_gpu_memory, &sim_gpu_copy,   &sim_counters,  &sim_rdma_engines,
    &sim_verbs,      &sim_collective, &sim_train,     &sim_storage,
    &sim_scheduler,  &sim_traffic,    &sim_inference, &sim_drill};

static bool is_named(const struct sim_program *program, const string_list *argv)
{
    size_t at = 0;
    for (; program->words[at]; at++)
        if (at == argv->count || strcmp(program->words[at], argv->items[at]) != 0)
            return false;
    return at == argv->count || program->takes_more;
}

struct sim_answer sim_program_run(struct sim_call *call)
{
    const string_list *argv = &call->execution->argv;
    struct sim_answer answer = {0};
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        if (is_named(programs[i], argv)) {
            programs[i]->answer(call, &answer);
            return answer;
        }
    }
    buffer_printf(&answer.err, "cannot run %s: No such file or directory\n",
                  argv->count ? argv->items[0] : "");
    answer.code = STATUS_NOT_FOUND;
    return answer;
}
