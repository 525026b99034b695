/* SPDX-License-Identifier: Apache-2.0 */
/* What the files that ask NVML about a GPU share. */
#pragma once

#include "probes/inventory/capture.h"
#include "probes/nvml_api.h"

struct asked_gpu {
    void *library;
    nvml_device device;
    json_t *answers, *unsupported, *errors; /* each key lands in one of them */
};

const char *nvml_message(void *library, unsigned status);
/* Whether the GPU or the driver lacks what was asked for, which is no error. */
bool nvml_lacks(unsigned status);
/* Note an answer, or why there is none. Releases `value`, which may be NULL. */
void nvml_note(struct asked_gpu *gpu, const char *key, unsigned status, json_t *value);
/* Ask for several fields in one call. Each gets its own status. */
void nvml_ask_fields(const struct asked_gpu *gpu, struct nvml_field *fields,
                     size_t count);
double nvml_field_number(const struct nvml_field *field);

void nvml_ask_questions(struct asked_gpu *gpu);
/* Returns whether the GPU's fabric reaches beyond its node. */
bool nvml_ask_fabric(struct asked_gpu *gpu);
void nvml_ask_links(struct asked_gpu *gpu);
enum { NVML_MOST_LINKS = 64 };
/* Its links are numbered below this, which is at most NVML_MOST_LINKS. */
unsigned nvml_link_span(struct asked_gpu *gpu);
