/* SPDX-License-Identifier: Apache-2.0 */
/* Holds our declarations, and so the fake's, against NVIDIA's nvml.h. */

#include <nvml.h>
#include <stddef.h>

#define PCI_TYPE nvmlPciInfo_t
#define MEMORY_TYPE nvmlMemory_v2_t
#define BAR1_TYPE nvmlBAR1Memory_t
#define SRAM_TYPE nvmlEccSramErrorStatus_t
#define FABRIC_TYPE nvmlGpuFabricInfo_t
#define FABRIC_V2_TYPE nvmlGpuFabricInfoV_t
#define UTILIZATION_TYPE nvmlUtilization_t
#define EVENT_TYPE nvmlEventData_t
#define FIELD_TYPE nvmlFieldValue_t
#ifdef NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_PARTITION_ASSIGNED /* a late CUDA 13 */
#define REPAIRS_TYPE nvmlRepairStatus_t
#define FLAG_TYPE nvmlUnrepairableMemoryStatus_v1_t
#endif
#include "shapes.h"
#include "tools/nvidia/state.h"

#define SAME(ours, theirs)                                                             \
    _Static_assert((long long)(ours) == (long long)(theirs), #theirs)
#define CHECK_CALL(function, shape)                                                    \
    _Static_assert(                                                                    \
        __builtin_types_compatible_p(__typeof__(&function), nvml_##shape##_call),      \
        #function);
#define CHECK_QUESTION(key, function, shape, which) CHECK_CALL(function, shape)

NVML_SYSTEM_CALLS(CHECK_CALL)
NVML_QUESTIONS(CHECK_QUESTION)

SAME(sizeof(struct nvml_pci), sizeof(nvmlPciInfo_t));
SAME(offsetof(struct nvml_pci, bus_id), offsetof(nvmlPciInfo_t, busId));
SAME(sizeof(struct nvml_memory), sizeof(nvmlMemory_v2_t));
SAME(offsetof(struct nvml_memory, total), offsetof(nvmlMemory_v2_t, total));
SAME(offsetof(struct nvml_memory, used), offsetof(nvmlMemory_v2_t, used));
SAME(NVML_API_MEMORY_VERSION, nvmlMemory_v2);
SAME(sizeof(struct nvml_bar1), sizeof(nvmlBAR1Memory_t));
SAME(offsetof(struct nvml_bar1, total), offsetof(nvmlBAR1Memory_t, bar1Total));
SAME(sizeof(struct nvml_sram), sizeof(nvmlEccSramErrorStatus_t));
SAME(offsetof(struct nvml_sram, threshold_exceeded),
     offsetof(nvmlEccSramErrorStatus_t, bThresholdExceeded));
SAME(sizeof(struct nvml_fabric), sizeof(nvmlGpuFabricInfo_t));
SAME(offsetof(struct nvml_fabric, status), offsetof(nvmlGpuFabricInfo_t, status));
SAME(offsetof(struct nvml_fabric, clique), offsetof(nvmlGpuFabricInfo_t, cliqueId));
SAME(offsetof(struct nvml_fabric, state), offsetof(nvmlGpuFabricInfo_t, state));
SAME(sizeof(struct nvml_fabric_v2), sizeof(nvmlGpuFabricInfo_v2_t));
SAME(offsetof(struct nvml_fabric_v2, fabric.cluster),
     offsetof(nvmlGpuFabricInfo_v2_t, clusterUuid));
SAME(offsetof(struct nvml_fabric_v2, fabric.status),
     offsetof(nvmlGpuFabricInfo_v2_t, status));
SAME(offsetof(struct nvml_fabric_v2, fabric.clique),
     offsetof(nvmlGpuFabricInfo_v2_t, cliqueId));
SAME(offsetof(struct nvml_fabric_v2, fabric.state),
     offsetof(nvmlGpuFabricInfo_v2_t, state));
SAME(offsetof(struct nvml_fabric_v2, health),
     offsetof(nvmlGpuFabricInfo_v2_t, healthMask));
SAME(sizeof(struct nvml_field), sizeof(nvmlFieldValue_t));
SAME(offsetof(struct nvml_field, scope), offsetof(nvmlFieldValue_t, scopeId));
SAME(offsetof(struct nvml_field, type), offsetof(nvmlFieldValue_t, valueType));
SAME(offsetof(struct nvml_field, status), offsetof(nvmlFieldValue_t, nvmlReturn));
SAME(offsetof(struct nvml_field, value), offsetof(nvmlFieldValue_t, value));
SAME(sizeof(struct nvml_utilization), sizeof(nvmlUtilization_t));
SAME(offsetof(struct nvml_utilization, gpu), offsetof(nvmlUtilization_t, gpu));
SAME(sizeof(struct nvml_event), sizeof(nvmlEventData_t));
SAME(offsetof(struct nvml_event, device), offsetof(nvmlEventData_t, device));
SAME(offsetof(struct nvml_event, type), offsetof(nvmlEventData_t, eventType));
SAME(offsetof(struct nvml_event, data), offsetof(nvmlEventData_t, eventData));
SAME(NVML_API_EVENT_XID, nvmlEventTypeXidCriticalError);
SAME(NVML_API_TIMEOUT, NVML_ERROR_TIMEOUT);
SAME(NVML_API_SRAM_VERSION, nvmlEccSramErrorStatus_v1);
SAME(NVML_API_FABRIC_VERSION, nvmlGpuFabricInfo_v2);

#define CHECK_FIELD(name, id) SAME(id, NVML_FI_DEV_##name);
NVML_FIELDS(CHECK_FIELD)

SAME(NVML_API_SUCCESS, NVML_SUCCESS);
SAME(NVML_API_FUNCTION_NOT_FOUND, NVML_ERROR_FUNCTION_NOT_FOUND);
SAME(NVML_API_ERRORS_CORRECTED, NVML_MEMORY_ERROR_TYPE_CORRECTED);
SAME(NVML_API_ERRORS_UNCORRECTED, NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
SAME(NVML_API_SINCE_DRIVER_LOAD, NVML_VOLATILE_ECC);
SAME(NVML_API_CORE_SENSOR, NVML_TEMPERATURE_GPU);
SAME(NVML_API_SLOWDOWN_THRESHOLD, NVML_TEMPERATURE_THRESHOLD_SLOWDOWN);
SAME(FAKE_NOT_FOUND, NVML_ERROR_NOT_FOUND);
SAME(NVML_API_CLOCK_SM, NVML_CLOCK_SM);
SAME(NVML_API_CLOCK_MEMORY, NVML_CLOCK_MEM);
SAME(NVML_API_TEXT_SIZE, NVML_DEVICE_NAME_V2_BUFFER_SIZE);
SAME(NVML_API_TEXT_SIZE, NVML_DEVICE_UUID_V2_BUFFER_SIZE);
SAME(FAKE_NOT_SUPPORTED, NVML_ERROR_NOT_SUPPORTED);
SAME(FAKE_DRIVER_NOT_LOADED, NVML_ERROR_DRIVER_NOT_LOADED);
SAME(FAKE_GPU_IS_LOST, NVML_ERROR_GPU_IS_LOST);
SAME(FAKE_VERSION_MISMATCH, NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
SAME(FAKE_UNKNOWN, NVML_ERROR_UNKNOWN);
SAME(NVML_API_INVALID_ARGUMENT, NVML_ERROR_INVALID_ARGUMENT);
SAME(NVML_API_NOT_SUPPORTED, NVML_ERROR_NOT_SUPPORTED);
SAME(NVML_API_LIFETIME, NVML_AGGREGATE_ECC);
SAME(NVML_API_LINK_ACTIVE, NVML_NVLINK_STATE_ACTIVE);
SAME(NVML_API_LINK_ASLEEP, NVML_NVLINK_STATE_SLEEP);
SAME(NVML_API_DOUBLE, NVML_VALUE_TYPE_DOUBLE);
SAME(NVML_API_UNSIGNED, NVML_VALUE_TYPE_UNSIGNED_INT);
SAME(NVML_API_UNSIGNED_LONG_LONG, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG);
SAME(NVML_API_INT, NVML_VALUE_TYPE_SIGNED_INT);
SAME(NVML_API_UNSIGNED_SHORT, NVML_VALUE_TYPE_UNSIGNED_SHORT);
SAME(GPU_EVENT_IDLE, nvmlClocksEventReasonGpuIdle);
SAME(GPU_EVENT_APPLICATION_CLOCKS, nvmlClocksEventReasonApplicationsClocksSetting);
SAME(GPU_EVENT_POWER_CAP, nvmlClocksEventReasonSwPowerCap);
SAME(GPU_EVENT_HW_SLOWDOWN, nvmlClocksThrottleReasonHwSlowdown);
SAME(GPU_EVENT_SYNC_BOOST, nvmlClocksEventReasonSyncBoost);
SAME(GPU_EVENT_SW_THERMAL, nvmlClocksEventReasonSwThermalSlowdown);
SAME(GPU_EVENT_HW_THERMAL, nvmlClocksThrottleReasonHwThermalSlowdown);
SAME(GPU_EVENT_POWER_BRAKE, nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
SAME(GPU_EVENT_DISPLAY_CLOCKS, nvmlClocksEventReasonDisplayClockSetting);
_Static_assert(NVML_GSP_FIRMWARE_VERSION_BUF_SIZE <= NVML_API_TEXT_SIZE, "GSP");

#ifdef REPAIRS_TYPE
NVML_NEWER_QUESTIONS(CHECK_QUESTION)
_Static_assert(NVML_NVLINK_MAX_LINKS <= NVML_API_LINKS, "links");
SAME(NVML_API_REPAIRS_VERSION, nvmlRepairStatus_v1);
SAME(offsetof(struct nvml_repairs, channel_pending),
     offsetof(REPAIRS_TYPE, bChannelRepairPending));
SAME(offsetof(struct nvml_repairs, tpc_pending),
     offsetof(REPAIRS_TYPE, bTpcRepairPending));
SAME(sizeof(struct nvml_flag), sizeof(FLAG_TYPE));
SAME(NVML_API_FABRIC_VERSION_3, nvmlGpuFabricInfo_v3);
SAME(offsetof(struct nvml_fabric_v3, v2.health),
     offsetof(nvmlGpuFabricInfo_v3_t, healthMask));
SAME(offsetof(struct nvml_fabric_v3, summary),
     offsetof(nvmlGpuFabricInfo_v3_t, healthSummary));
#endif
