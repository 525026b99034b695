/* SPDX-License-Identifier: Apache-2.0 */
/* The type of each function that the probe calls, and that the fake must have. */
#pragma once

#include "probes/nvml_api.h"

#define NVML_SYSTEM_CALLS(X)                                                           \
    X(nvmlInit_v2, plain)                                                              \
    X(nvmlShutdown, plain)                                                             \
    X(nvmlErrorString, message)                                                        \
    X(nvmlSystemGetDriverVersion, system_text)                                         \
    X(nvmlSystemGetCudaDriverVersion_v2, system_int)                                   \
    X(nvmlDeviceGetCount_v2, count)                                                    \
    X(nvmlDeviceGetHandleByIndex_v2, handle)                                           \
    X(nvmlDeviceGetHandleByUUID, uuid)                                                 \
    X(nvmlDeviceGetClockInfo, choice)                                                  \
    X(nvmlDeviceGetUtilizationRates, utilization)                                      \
    X(nvmlEventSetCreate, event_create)                                                \
    X(nvmlDeviceRegisterEvents, event_register)                                        \
    X(nvmlEventSetWait_v2, event)                                                      \
    X(nvmlDeviceGetPciInfo_v3, pci)                                                    \
    X(nvmlDeviceGetNvLinkState, choice)                                                \
    X(nvmlDeviceGetGpuFabricInfo, fabric)                                              \
    X(nvmlDeviceGetGpuFabricInfoV, fabric_v2)

/* The includer says what the structures are called. */
typedef unsigned (*nvml_pci_call)(nvml_device, PCI_TYPE *);
typedef unsigned (*nvml_memory_call)(nvml_device, MEMORY_TYPE *);
typedef unsigned (*nvml_bar1_call)(nvml_device, BAR1_TYPE *);
typedef unsigned (*nvml_sram_call)(nvml_device, SRAM_TYPE *);
typedef unsigned (*nvml_fabric_call)(nvml_device, FABRIC_TYPE *);
typedef unsigned (*nvml_fabric_v2_call)(nvml_device, FABRIC_V2_TYPE *);
typedef unsigned (*nvml_field_call)(nvml_device, int, FIELD_TYPE *);
typedef unsigned (*nvml_utilization_call)(nvml_device, UTILIZATION_TYPE *);
typedef unsigned (*nvml_event_call)(nvml_event_set, EVENT_TYPE *, unsigned);
#ifdef REPAIRS_TYPE
typedef unsigned (*nvml_repairs_call)(nvml_device, REPAIRS_TYPE *);
typedef unsigned (*nvml_flag_call)(nvml_device, FLAG_TYPE *);
#endif

enum {
    FAKE_NOT_SUPPORTED = 3,
    FAKE_NOT_FOUND = 6,
    FAKE_UNKNOWN = 999,
    FAKE_DRIVER_NOT_LOADED = 9,
    FAKE_GPU_IS_LOST = 15,
    FAKE_VERSION_MISMATCH = 25
};
