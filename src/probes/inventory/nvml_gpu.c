/* SPDX-License-Identifier: Apache-2.0 */
/* Asks NVML about one GPU. */

#include "probes/inventory/nvml_gpu.h"

#include <dlfcn.h>

const char *nvml_message(void *library, unsigned status)
{
    nvml_message_call message = (nvml_message_call)dlsym(library, "nvmlErrorString");
    return message ? message(status) : "NVML failed";
}

/* A driver takes a field or a link that it does not know for a bad argument. */
bool nvml_lacks(unsigned status)
{
    return status == NVML_API_NOT_SUPPORTED || status == NVML_API_FUNCTION_NOT_FOUND ||
           status == NVML_API_INVALID_ARGUMENT;
}

void nvml_note(struct asked_gpu *gpu, const char *key, unsigned status, json_t *value)
{
    if (status == NVML_API_SUCCESS)
        json_object_set(gpu->answers, key, value);
    else if (nvml_lacks(status))
        json_array_append_new(gpu->unsupported, json_text(key));
    else
        json_put_text(gpu->errors, key, nvml_message(gpu->library, status));
    json_decref(value);
}

void nvml_ask_fields(const struct asked_gpu *gpu, struct nvml_field *fields,
                     size_t count)
{
    nvml_list_call ask =
        (nvml_list_call)dlsym(gpu->library, "nvmlDeviceGetFieldValues");
    /* A field that the driver passes over must not read as a zero. */
    for (size_t i = 0; i < count; i++)
        fields[i].status = NVML_API_NOT_SUPPORTED;
    unsigned status = ask && count ? ask(gpu->device, (int)count, fields)
                                   : NVML_API_FUNCTION_NOT_FOUND;
    for (size_t i = 0; status != NVML_API_SUCCESS && i < count; i++)
        fields[i].status = status;
}

double nvml_field_number(const struct nvml_field *field)
{
    switch (field->type) {
    case NVML_API_DOUBLE:
        return field->value.real;
    case NVML_API_UNSIGNED_SHORT:
        return field->value.narrow;
    case NVML_API_UNSIGNED:
    case NVML_API_INT:
        return field->value.plain;
    default:
        return (double)field->value.wide;
    }
}

struct call {
    const struct asked_gpu *gpu;
    void *function;
    unsigned which;
    /* What it gave: a text, or else numbers. */
    char text[NVML_API_TEXT_SIZE + 1];
    double numbers[4];
    bool is_text;
    bool gives_several; /* `which` picks one of them, and was not passed */
};

static unsigned ask_text(struct call *call)
{
    call->is_text = true;
    return ((nvml_text_call)call->function)(call->gpu->device, call->text,
                                            NVML_API_TEXT_SIZE);
}

static unsigned ask_unsized(struct call *call)
{
    call->is_text = true;
    return ((nvml_unsized_call)call->function)(call->gpu->device, call->text);
}

static unsigned ask_memory(struct call *call)
{
    struct nvml_memory memory = {.version = NVML_API_MEMORY_VERSION};
    unsigned status = ((nvml_struct_call)call->function)(call->gpu->device, &memory);
    call->numbers[0] = (double)memory.total;
    call->numbers[1] = (double)memory.used;
    call->gives_several = true;
    return status;
}

static unsigned ask_bar1(struct call *call)
{
    struct nvml_bar1 bar1 = {0};
    unsigned status = ((nvml_struct_call)call->function)(call->gpu->device, &bar1);
    call->numbers[0] = (double)bar1.total;
    return status;
}

static unsigned ask_sram(struct call *call)
{
    struct nvml_sram sram = {.version = NVML_API_SRAM_VERSION};
    unsigned status = ((nvml_struct_call)call->function)(call->gpu->device, &sram);
    call->numbers[0] = sram.threshold_exceeded;
    return status;
}

static unsigned ask_repairs(struct call *call)
{
    struct nvml_repairs repairs = {.version = NVML_API_REPAIRS_VERSION};
    unsigned status = ((nvml_struct_call)call->function)(call->gpu->device, &repairs);
    call->numbers[0] = repairs.channel_pending;
    call->numbers[1] = repairs.tpc_pending;
    call->gives_several = true;
    return status;
}

static unsigned ask_flag(struct call *call)
{
    struct nvml_flag flag = {0};
    unsigned status = ((nvml_struct_call)call->function)(call->gpu->device, &flag);
    call->numbers[0] = flag.is_set;
    return status;
}

static unsigned ask_number(struct call *call)
{
    unsigned value = 0;
    unsigned status = ((nvml_number_call)call->function)(call->gpu->device, &value);
    call->numbers[0] = value;
    return status;
}

static unsigned ask_choice(struct call *call)
{
    unsigned value = 0;
    unsigned status =
        ((nvml_choice_call)call->function)(call->gpu->device, call->which, &value);
    call->numbers[0] = value;
    return status;
}

static unsigned ask_pair(struct call *call)
{
    unsigned current = 0, pending = 0;
    unsigned status =
        ((nvml_pair_call)call->function)(call->gpu->device, &current, &pending);
    call->numbers[0] = current;
    return status;
}

static unsigned ask_four(struct call *call)
{
    unsigned values[4] = {0};
    unsigned status = ((nvml_four_call)call->function)(
        call->gpu->device, values, values + 1, values + 2, values + 3);
    for (size_t i = 0; i < COUNT_OF(values); i++)
        call->numbers[i] = values[i];
    call->gives_several = true;
    return status;
}

static unsigned ask_mask(struct call *call)
{
    unsigned long long mask = 0;
    unsigned status = ((nvml_mask_call)call->function)(call->gpu->device, &mask);
    call->numbers[0] = (double)mask;
    return status;
}

static unsigned count_errors(struct call *call, unsigned since)
{
    unsigned long long count = 0;
    unsigned status = ((nvml_errors_call)call->function)(call->gpu->device, call->which,
                                                         since, &count);
    call->numbers[0] = (double)count;
    return status;
}

static unsigned ask_errors(struct call *call)
{
    return count_errors(call, NVML_API_SINCE_DRIVER_LOAD);
}

static unsigned ask_lifetime(struct call *call)
{
    return count_errors(call, NVML_API_LIFETIME);
}

/* Alone, so that a field that an old driver refuses spoils no other. */
static unsigned ask_field(struct call *call)
{
    struct nvml_field field = {.id = call->which};
    nvml_ask_fields(call->gpu, &field, 1);
    call->numbers[0] = nvml_field_number(&field);
    return field.status;
}

static const struct question {
    const char *key, *function;
    unsigned (*ask)(struct call *call);
    unsigned which;
} questions[] = {
#define ROW(key, function, shape, which) {#key, #function, ask_##shape, which},
    NVML_QUESTIONS(ROW) NVML_NEWER_QUESTIONS(ROW)
#undef ROW
};

void nvml_ask_questions(struct asked_gpu *gpu)
{
    struct call call = {0};
    unsigned status = NVML_API_SUCCESS;
    for (size_t i = 0; i < COUNT_OF(questions); i++) {
        const struct question *question = &questions[i];
        void *function = dlsym(gpu->library, question->function);
        if (!call.gives_several || function != call.function) {
            call = (struct call){gpu, function, question->which};
            status = function ? question->ask(&call) : NVML_API_FUNCTION_NOT_FOUND;
        }
        nvml_note(gpu, question->key, status,
                  call.is_text
                      ? json_text(call.text)
                      : json_quantity(
                            call.numbers[call.gives_several ? question->which : 0]));
    }
}

bool nvml_ask_fabric(struct asked_gpu *gpu)
{
    nvml_struct_call newer = (nvml_struct_call)dlsym(gpu->library,
                                                     "nvmlDeviceGetGpuFabricInfoV"),
                     older = (nvml_struct_call)dlsym(gpu->library,
                                                     "nvmlDeviceGetGpuFabricInfo");
    struct nvml_fabric_v3 info = {.v2.version = NVML_API_FABRIC_VERSION_3};
    struct nvml_fabric *fabric = &info.v2.fabric;
    unsigned status = newer ? newer(gpu->device, &info) : NVML_API_FUNCTION_NOT_FOUND;
    if (status == NVML_API_SUCCESS) {
        nvml_note(gpu, "fabric_summary", status, json_quantity(info.summary));
    } else if (newer) {
        info.v2 = (struct nvml_fabric_v2){.version = NVML_API_FABRIC_VERSION};
        status = newer(gpu->device, &info.v2);
    }
    nvml_note(gpu, "fabric_health", status, json_quantity(info.v2.health));
    if (status != NVML_API_SUCCESS && older)
        status = older(gpu->device, fabric);
    struct buffer cluster = {0};
    bool has_cluster = false;
    for (size_t i = 0; i < sizeof fabric->cluster; i++) {
        buffer_printf(&cluster, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "",
                      fabric->cluster[i]);
        has_cluster |= fabric->cluster[i] != 0;
    }
    nvml_note(gpu, "fabric_state", status, json_quantity(fabric->state));
    nvml_note(gpu, "fabric_status", status,
              json_text(fabric->status == NVML_API_SUCCESS
                            ? "Success"
                            : nvml_message(gpu->library, fabric->status)));
    nvml_note(gpu, "fabric_cluster", status, json_text(buffer_text(&cluster)));
    nvml_note(gpu, "fabric_clique", status, json_quantity(fabric->clique));
    buffer_release(&cluster);
    return status == NVML_API_SUCCESS && has_cluster;
}
