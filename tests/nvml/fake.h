/* SPDX-License-Identifier: Apache-2.0 */
/* What the parts of the fake NVML share. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PCI_TYPE struct nvml_pci
#define MEMORY_TYPE struct nvml_memory
#define BAR1_TYPE struct nvml_bar1
#define SRAM_TYPE struct nvml_sram
#define FABRIC_TYPE struct nvml_fabric
#define FABRIC_V2_TYPE struct nvml_fabric_v2
#define UTILIZATION_TYPE struct nvml_utilization
#define EVENT_TYPE struct nvml_event
#define FIELD_TYPE struct nvml_field
#define REPAIRS_TYPE struct nvml_repairs
#define FLAG_TYPE struct nvml_flag
#include "shapes.h"

/* Declared by their shapes, so that a definition of another type does not compile. */
#define DECLARE_CALL(function, shape) __typeof__(*(nvml_##shape##_call)0) function;
#define DECLARE_QUESTION(key, function, shape, which) DECLARE_CALL(function, shape)
NVML_SYSTEM_CALLS(DECLARE_CALL)
NVML_QUESTIONS(DECLARE_QUESTION)       // NOLINT(readability-redundant-declaration)
NVML_NEWER_QUESTIONS(DECLARE_QUESTION) // NOLINT(readability-redundant-declaration)

struct nvmlDevice_st {
    unsigned index;
};

static inline unsigned long long setting(const char *name, unsigned long long fallback)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 0) : fallback;
}

/* Faults are GPU 1's. With FAKE_WHEN, they last while that file exists. */
static inline unsigned long long fault(nvml_device device, const char *name)
{
    const char *when = getenv("FAKE_WHEN");
    return device->index == 1 && (!when || access(when, F_OK) == 0) ? setting(name, 0)
                                                                    : 0;
}

/* Of NVLink: 2 is Volta, 3 Ampere, 4 Hopper and 5 Blackwell; 0 is a GPU without. */
static inline unsigned generation(void)
{
    return (unsigned)setting("FAKE_GENERATION", 4);
}

static inline unsigned say(char *out, unsigned size, const char *text, unsigned index)
{
    snprintf(out, size, "%s%u", text, index);
    return 0;
}

#define TEXT_CALL(function, text, number)                                              \
    unsigned function(nvml_device device, char *out, unsigned size)                    \
    {                                                                                  \
        (void)device;                                                                  \
        return say(out, size, text, number);                                           \
    }

#define NUMBER_CALL(function, number)                                                  \
    unsigned function(nvml_device device, unsigned *out)                               \
    {                                                                                  \
        (void)device;                                                                  \
        *out = number;                                                                 \
        return 0;                                                                      \
    }
