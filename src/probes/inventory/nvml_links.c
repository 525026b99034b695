/* SPDX-License-Identifier: Apache-2.0 */
/* Asks NVML about a GPU's NVLinks: one call for a field of all of them. */

#include <dlfcn.h>

#include "probes/inventory/nvml_gpu.h"

struct links {
    struct asked_gpu *gpu;
    unsigned count;
    bool is_up[NVML_MOST_LINKS];
};

/* Each generation has its own fields. The first of a name that answers is taken. */
static const struct measure {
    const char *name;
    unsigned field;
    bool is_of_all; /* one figure for the GPU, as before Hopper */
} speeds[] =
    {
        {"link_speed", FIELD_NVLINK_GET_SPEED},
        {"link_speed", FIELD_NVLINK_SPEED_MBPS_COMMON, true},
},
  counters[] = {
      {"replay", FIELD_NVLINK_ERROR_DL_REPLAY},
      {"replay", FIELD_NVLINK_REPLAY_ERROR_COUNT_TOTAL, true},
      {"crc", FIELD_NVLINK_ERROR_DL_CRC},
      {"crc", FIELD_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL, true},
      {"recovery", FIELD_NVLINK_ERROR_DL_RECOVERY},
      {"recovery", FIELD_NVLINK_COUNT_LINK_RECOVERY_EVENTS},
      {"recovery", FIELD_NVLINK_RECOVERY_ERROR_COUNT_TOTAL, true},
      {"recovery_failed", FIELD_NVLINK_COUNT_LINK_RECOVERY_FAILED_EVENTS},
      {"malformed", FIELD_NVLINK_COUNT_MALFORMED_PACKET_ERRORS},
      {"overrun", FIELD_NVLINK_COUNT_BUFFER_OVERRUN_ERRORS},
      {"rx", FIELD_NVLINK_COUNT_RCV_ERRORS},
      {"rx_remote", FIELD_NVLINK_COUNT_RCV_REMOTE_ERRORS},
      {"rx_general", FIELD_NVLINK_COUNT_RCV_GENERAL_ERRORS},
      {"integrity", FIELD_NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS},
      {"tx_discards", FIELD_NVLINK_COUNT_XMIT_DISCARDS},
      {"effective", FIELD_NVLINK_COUNT_EFFECTIVE_ERRORS},
      {"symbol", FIELD_NVLINK_COUNT_SYMBOL_ERRORS},
};

static json_t *field_json(const struct nvml_field *field)
{
    return field->status == NVML_API_SUCCESS ? json_quantity(nvml_field_number(field))
                                             : json_null();
}

/* Before Hopper, a link's state is no field. */
static void ask_each_state(const struct links *links, struct nvml_field *states)
{
    nvml_choice_call ask =
        (nvml_choice_call)dlsym(links->gpu->library, "nvmlDeviceGetNvLinkState");
    for (unsigned link = 0; ask && link < links->count; link++) {
        states[link].type = NVML_API_UNSIGNED;
        states[link].status = ask(links->gpu->device, link, &states[link].value.plain);
    }
}

/* Success if some link answered and none failed; links that it lacks do not matter. */
static unsigned status_of_all(const struct nvml_field *fields, size_t count)
{
    unsigned status = NVML_API_NOT_SUPPORTED;
    for (size_t i = 0; i < count; i++)
        if (nvml_lacks(status) ||
            (status == NVML_API_SUCCESS && !nvml_lacks(fields[i].status)))
            status = fields[i].status;
    return status;
}

/* Returns whether any link is up. */
static bool ask_states(struct links *links)
{
    struct nvml_field states[NVML_MOST_LINKS] = {0};
    for (unsigned link = 0; link < links->count; link++)
        states[link] = (struct nvml_field){FIELD_NVLINK_GET_STATE, link};
    nvml_ask_fields(links->gpu, states, links->count);
    if (nvml_lacks(status_of_all(states, links->count)))
        ask_each_state(links, states);
    unsigned status = status_of_all(states, links->count);
    while (links->count > 0 && states[links->count - 1].status != NVML_API_SUCCESS)
        links->count--;
    json_t *list = json_array();
    bool any_is_up = false;
    for (unsigned link = 0; link < links->count; link++) {
        double state = nvml_field_number(&states[link]);
        links->is_up[link] =
            states[link].status == NVML_API_SUCCESS &&
            (state == NVML_API_LINK_ACTIVE || state == NVML_API_LINK_ASLEEP);
        any_is_up |= links->is_up[link];
        json_array_append_new(list, field_json(&states[link]));
    }
    nvml_note(links->gpu, "link_state", status, list);
    return status == NVML_API_SUCCESS && any_is_up;
}

/* A number, or a list by link with null where there is none; NULL if the GPU lacks it.
 */
static json_t *ask_measure(const struct links *links, const struct measure *measure)
{
    struct nvml_field fields[NVML_MOST_LINKS] = {{measure->field}};
    size_t count = 0;
    for (unsigned link = 0; !measure->is_of_all && link < links->count; link++)
        if (links->is_up[link])
            fields[count++] = (struct nvml_field){measure->field, link};
    /* The first link alone tells whether the others are worth the driver's time. */
    nvml_ask_fields(links->gpu, fields, 1);
    if (nvml_lacks(fields[0].status))
        return NULL;
    if (measure->is_of_all)
        return field_json(&fields[0]);
    nvml_ask_fields(links->gpu, fields + 1, count - 1);
    json_t *list = json_array();
    for (unsigned link = 0, next = 0; link < links->count; link++)
        json_array_append_new(list, links->is_up[link] ? field_json(&fields[next++])
                                                       : json_null());
    return list;
}

static void ask_measures(const struct links *links, const struct measure *measures,
                         size_t count, json_t *into)
{
    for (const struct measure *measure = measures; measure < measures + count;
         measure++) {
        json_t *value =
            json_object_get(into, measure->name) ? NULL : ask_measure(links, measure);
        if (value)
            json_object_set_new(into, measure->name, value);
    }
}

/* The links that are present need not be the first ones. Older drivers are not asked
 * about numbers that their header does not allow. */
unsigned nvml_link_span(struct asked_gpu *gpu)
{
    struct nvml_field present = {FIELD_NVLINK_LINK_COUNT};
    nvml_ask_fields(gpu, &present, 1);
    double count =
        present.status == NVML_API_SUCCESS ? nvml_field_number(&present) : -1;
    return count == 0                     ? 0
           : count > NVML_API_LINKS       ? NVML_MOST_LINKS
           : count > NVML_API_OLDER_LINKS ? NVML_API_LINKS
                                          : NVML_API_OLDER_LINKS;
}

void nvml_ask_links(struct asked_gpu *gpu)
{
    struct links links = {gpu, nvml_link_span(gpu)};
    if (links.count == 0) {
        nvml_note(gpu, "link_state", NVML_API_SUCCESS, json_array());
        return;
    }
    if (!ask_states(&links))
        return;
    json_t *errors = json_object();
    ask_measures(&links, speeds, COUNT_OF(speeds), gpu->answers);
    ask_measures(&links, counters, COUNT_OF(counters), errors);
    nvml_note(gpu, "link_errors", NVML_API_SUCCESS, errors);
}
