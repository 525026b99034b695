/* SPDX-License-Identifier: Apache-2.0 */
/* The little of NVML's interface that we use, so that building needs no toolkit. */
#pragma once

/* tests/nvml/check_header.c holds each of these against NVIDIA's nvml.h. */

typedef struct nvmlDevice_st *nvml_device;

enum {
    NVML_API_SUCCESS = 0,
    NVML_API_INVALID_ARGUMENT = 2,
    NVML_API_NOT_SUPPORTED = 3,
    NVML_API_TIMEOUT = 10,
    NVML_API_FUNCTION_NOT_FOUND = 13,
    NVML_API_ERRORS_CORRECTED = 0,
    NVML_API_ERRORS_UNCORRECTED = 1,
    NVML_API_SINCE_DRIVER_LOAD = 0,
    NVML_API_LIFETIME = 1,
    NVML_API_LINK_ACTIVE = 1,
    NVML_API_LINK_ASLEEP = 2,
    NVML_API_OLDER_LINKS = 18, /* up to Blackwell */
    NVML_API_LINKS = 36,
    NVML_API_CORE_SENSOR = 0,
    NVML_API_SLOWDOWN_THRESHOLD = 1,
    NVML_API_CLOCK_SM = 1,
    NVML_API_CLOCK_MEMORY = 2,
    NVML_API_EVENT_XID = 8,
    NVML_API_TEXT_SIZE = 96, /* the largest of its buffer sizes */
};

struct nvml_pci {
    char legacy_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char bus_id[32];
};

struct nvml_memory {
    unsigned version;
    unsigned long long total, reserved, free, used;
};
#define NVML_API_MEMORY_VERSION ((unsigned)sizeof(struct nvml_memory) | 2U << 24)

struct nvml_bar1 {
    unsigned long long total, free, used;
};

struct nvml_utilization {
    unsigned gpu, memory;
};

typedef struct nvmlEventSet_st *nvml_event_set;

struct nvml_event {
    nvml_device device;
    unsigned long long type, data;
    unsigned gpu_instance, compute_instance;
};

struct nvml_sram {
    unsigned version;
    unsigned long long counts[11];
    unsigned threshold_exceeded;
};
#define NVML_API_SRAM_VERSION ((unsigned)sizeof(struct nvml_sram) | 1U << 24)

struct nvml_fabric {
    unsigned char cluster[16];
    unsigned status, clique;
    unsigned char state;
};

struct nvml_fabric_v2 {
    unsigned version;
    struct nvml_fabric fabric;
    unsigned health;
};
#define NVML_API_FABRIC_VERSION ((unsigned)sizeof(struct nvml_fabric_v2) | 2U << 24)

/* Since CUDA 13. */
struct nvml_fabric_v3 {
    struct nvml_fabric_v2 v2;
    unsigned char summary;
};
#define NVML_API_FABRIC_VERSION_3 ((unsigned)sizeof(struct nvml_fabric_v3) | 3U << 24)

struct nvml_repairs {
    unsigned version, channel_pending, tpc_pending;
};
#define NVML_API_REPAIRS_VERSION ((unsigned)sizeof(struct nvml_repairs) | 1U << 24)

struct nvml_flag {
    unsigned is_set;
};

enum nvml_type {
    NVML_API_DOUBLE,
    NVML_API_UNSIGNED,
    NVML_API_UNSIGNED_LONG,
    NVML_API_UNSIGNED_LONG_LONG,
    NVML_API_LONG_LONG,
    NVML_API_INT,
    NVML_API_UNSIGNED_SHORT,
};

struct nvml_field {
    unsigned id, scope; /* the scope of a link's field is the link */
    long long time_us, latency_us;
    unsigned type, status;
    union {
        double real;
        unsigned short narrow;
        unsigned plain;
        unsigned long long wide;
    } value;
};

/* The fields that we ask for, by NVML's names less NVML_FI_DEV_. */
#define NVML_FIELDS(X)                                                                 \
    X(RETIRED_SBE, 29)                                                                 \
    X(RETIRED_DBE, 30)                                                                 \
    X(NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL, 38)                                           \
    X(NVLINK_REPLAY_ERROR_COUNT_TOTAL, 52)                                             \
    X(NVLINK_RECOVERY_ERROR_COUNT_TOTAL, 59)                                           \
    X(MEMORY_TEMP, 82)                                                                 \
    X(NVLINK_SPEED_MBPS_COMMON, 90)                                                    \
    X(NVLINK_LINK_COUNT, 91)                                                           \
    X(NVLINK_ERROR_DL_REPLAY, 161)                                                     \
    X(NVLINK_ERROR_DL_RECOVERY, 162)                                                   \
    X(NVLINK_ERROR_DL_CRC, 163)                                                        \
    X(NVLINK_GET_SPEED, 164)                                                           \
    X(NVLINK_GET_STATE, 165)                                                           \
    X(NVLINK_COUNT_MALFORMED_PACKET_ERRORS, 206)                                       \
    X(NVLINK_COUNT_BUFFER_OVERRUN_ERRORS, 207)                                         \
    X(NVLINK_COUNT_RCV_ERRORS, 208)                                                    \
    X(NVLINK_COUNT_RCV_REMOTE_ERRORS, 209)                                             \
    X(NVLINK_COUNT_RCV_GENERAL_ERRORS, 210)                                            \
    X(NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS, 211)                                   \
    X(NVLINK_COUNT_XMIT_DISCARDS, 212)                                                 \
    X(NVLINK_COUNT_LINK_RECOVERY_FAILED_EVENTS, 214)                                   \
    X(NVLINK_COUNT_LINK_RECOVERY_EVENTS, 215)                                          \
    X(NVLINK_COUNT_EFFECTIVE_ERRORS, 219)                                              \
    X(NVLINK_COUNT_SYMBOL_ERRORS, 221)                                                 \
    X(RESET_STATUS, 226)                                                               \
    X(DRAIN_AND_RESET_STATUS, 227)                                                     \
    X(GET_GPU_RECOVERY_ACTION, 230)

enum {
#define NVML_FIELD_ID(name, id) FIELD_##name = id,
    NVML_FIELDS(NVML_FIELD_ID)
#undef NVML_FIELD_ID
};

/* The shapes of its functions. Its enumerations are passed as unsigned. */
typedef unsigned (*nvml_plain_call)(void);
typedef const char *(*nvml_message_call)(unsigned);
typedef unsigned (*nvml_system_text_call)(char *, unsigned);
typedef unsigned (*nvml_system_int_call)(int *);
typedef unsigned (*nvml_count_call)(unsigned *);
typedef unsigned (*nvml_handle_call)(unsigned, nvml_device *);
typedef unsigned (*nvml_uuid_call)(const char *, nvml_device *);
typedef unsigned (*nvml_text_call)(nvml_device, char *, unsigned);
typedef unsigned (*nvml_number_call)(nvml_device, unsigned *);
typedef unsigned (*nvml_choice_call)(nvml_device, unsigned, unsigned *);
typedef unsigned (*nvml_pair_call)(nvml_device, unsigned *, unsigned *);
typedef unsigned (*nvml_four_call)(nvml_device, unsigned *, unsigned *, unsigned *,
                                   unsigned *);
typedef unsigned (*nvml_mask_call)(nvml_device, unsigned long long *);
typedef unsigned (*nvml_errors_call)(nvml_device, unsigned, unsigned,
                                     unsigned long long *);
typedef unsigned (*nvml_struct_call)(nvml_device, void *);
typedef unsigned (*nvml_unsized_call)(nvml_device, char *);
typedef unsigned (*nvml_list_call)(nvml_device, int, void *);
typedef unsigned (*nvml_event_create_call)(nvml_event_set *);
typedef unsigned (*nvml_event_register_call)(nvml_device, unsigned long long,
                                             nvml_event_set);
typedef unsigned (*nvml_event_wait_call)(nvml_event_set, void *, unsigned);
typedef nvml_errors_call nvml_lifetime_call;

/* Each question that we ask of a GPU: its key in the capture, the function, its
 * shape, and the choice to pass or the result to take. */
#define NVML_QUESTIONS(X)                                                              \
    X(name, nvmlDeviceGetName, text, 0)                                                \
    X(uuid, nvmlDeviceGetUUID, text, 0)                                                \
    X(serial, nvmlDeviceGetSerial, text, 0)                                            \
    X(vbios, nvmlDeviceGetVbiosVersion, text, 0)                                       \
    X(memory_total, nvmlDeviceGetMemoryInfo_v2, memory, 0)                             \
    X(memory_used, nvmlDeviceGetMemoryInfo_v2, memory, 1)                              \
    X(bar1_total, nvmlDeviceGetBAR1MemoryInfo, bar1, 0)                                \
    X(persistence, nvmlDeviceGetPersistenceMode, number, 0)                            \
    X(mig, nvmlDeviceGetMigMode, pair, 0)                                              \
    X(ecc, nvmlDeviceGetEccMode, pair, 0)                                              \
    X(ecc_corrected, nvmlDeviceGetTotalEccErrors, errors, NVML_API_ERRORS_CORRECTED)   \
    X(ecc_uncorrected, nvmlDeviceGetTotalEccErrors, errors,                            \
      NVML_API_ERRORS_UNCORRECTED)                                                     \
    X(remapped_corrected, nvmlDeviceGetRemappedRows, four, 0)                          \
    X(remapped_uncorrected, nvmlDeviceGetRemappedRows, four, 1)                        \
    X(remap_pending, nvmlDeviceGetRemappedRows, four, 2)                               \
    X(remap_failed, nvmlDeviceGetRemappedRows, four, 3)                                \
    X(temperature, nvmlDeviceGetTemperature, choice, NVML_API_CORE_SENSOR)             \
    X(power, nvmlDeviceGetPowerUsage, number, 0)                                       \
    X(power_limit, nvmlDeviceGetEnforcedPowerLimit, number, 0)                         \
    X(clock_max, nvmlDeviceGetMaxClockInfo, choice, NVML_API_CLOCK_SM)                 \
    X(memory_clock_max, nvmlDeviceGetMaxClockInfo, choice, NVML_API_CLOCK_MEMORY)      \
    X(clock_events, nvmlDeviceGetCurrentClocksThrottleReasons, mask, 0)                \
    X(pcie_generation, nvmlDeviceGetCurrPcieLinkGeneration, number, 0)                 \
    X(pcie_generation_max, nvmlDeviceGetMaxPcieLinkGeneration, number, 0)              \
    X(pcie_width, nvmlDeviceGetCurrPcieLinkWidth, number, 0)                           \
    X(pcie_width_max, nvmlDeviceGetMaxPcieLinkWidth, number, 0)                        \
    X(pcie_replays, nvmlDeviceGetPcieReplayCounter, number, 0)                         \
    X(part_number, nvmlDeviceGetBoardPartNumber, text, 0)                              \
    X(inforom, nvmlDeviceGetInforomImageVersion, text, 0)                              \
    X(gsp_firmware, nvmlDeviceGetGspFirmwareVersion, unsized, 0)                       \
    X(compute_mode, nvmlDeviceGetComputeMode, number, 0)                               \
    X(virtualization, nvmlDeviceGetVirtualizationMode, number, 0)                      \
    X(ecc_corrected_lifetime, nvmlDeviceGetTotalEccErrors, lifetime,                   \
      NVML_API_ERRORS_CORRECTED)                                                       \
    X(ecc_uncorrected_lifetime, nvmlDeviceGetTotalEccErrors, lifetime,                 \
      NVML_API_ERRORS_UNCORRECTED)                                                     \
    X(sram_threshold_exceeded, nvmlDeviceGetSramEccErrorStatus, sram, 0)               \
    X(retired_single, nvmlDeviceGetFieldValues, field, FIELD_RETIRED_SBE)              \
    X(retired_double, nvmlDeviceGetFieldValues, field, FIELD_RETIRED_DBE)              \
    X(retired_pending, nvmlDeviceGetRetiredPagesPendingStatus, number, 0)              \
    X(slowdown_temperature, nvmlDeviceGetTemperatureThreshold, choice,                 \
      NVML_API_SLOWDOWN_THRESHOLD)                                                     \
    X(recovery_action, nvmlDeviceGetFieldValues, field, FIELD_GET_GPU_RECOVERY_ACTION) \
    X(reset_required, nvmlDeviceGetFieldValues, field, FIELD_RESET_STATUS)             \
    X(drain_recommended, nvmlDeviceGetFieldValues, field, FIELD_DRAIN_AND_RESET_STATUS)

/* Those that the headers of CUDA 12 lack. */
#define NVML_NEWER_QUESTIONS(X)                                                        \
    X(channel_repair_pending, nvmlDeviceGetRepairStatus, repairs, 0)                   \
    X(tpc_repair_pending, nvmlDeviceGetRepairStatus, repairs, 1)                       \
    X(unrepairable, nvmlDeviceGetUnrepairableMemoryFlag_v1, flag, 0)
