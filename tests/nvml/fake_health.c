/* SPDX-License-Identifier: Apache-2.0 */
/* The functions of the fake NVML that its old driver lacks. */

#include <stdbool.h>

#include "fake.h"

TEXT_CALL(nvmlDeviceGetBoardPartNumber, "692-2G520-0200-00", 0)
TEXT_CALL(nvmlDeviceGetInforomImageVersion, "G520.0200.00.0", 5)
NUMBER_CALL(nvmlDeviceGetPcieReplayCounter, 40 + device->index)
NUMBER_CALL(nvmlDeviceGetComputeMode, (unsigned)fault(device, "FAKE_COMPUTE_MODE"))
NUMBER_CALL(nvmlDeviceGetVirtualizationMode, 1)

unsigned nvmlDeviceGetGspFirmwareVersion(nvml_device device, char *out)
{
    (void)device;
    return nvmlSystemGetDriverVersion(out, 64);
}

unsigned nvmlDeviceGetSramEccErrorStatus(nvml_device device, struct nvml_sram *sram)
{
    sram->threshold_exceeded = (unsigned)fault(device, "FAKE_SRAM");
    return sram->version == NVML_API_SRAM_VERSION ? 0 : FAKE_NOT_SUPPORTED;
}

unsigned nvmlDeviceGetRepairStatus(nvml_device device, struct nvml_repairs *repairs)
{
    repairs->channel_pending = (unsigned)fault(device, "FAKE_CHANNEL_REPAIR");
    repairs->tpc_pending = (unsigned)fault(device, "FAKE_TPC_REPAIR");
    return repairs->version == NVML_API_REPAIRS_VERSION ? 0 : FAKE_VERSION_MISMATCH;
}

unsigned nvmlDeviceGetUnrepairableMemoryFlag_v1(nvml_device device,
                                                struct nvml_flag *flag)
{
    flag->is_set = (unsigned)fault(device, "FAKE_UNREPAIRABLE");
    return 0;
}

unsigned nvmlDeviceGetRetiredPagesPendingStatus(nvml_device device, unsigned *pending)
{
    *pending = (unsigned)fault(device, "FAKE_REMAP_PENDING");
    return generation() == 2 ? 0 : FAKE_NOT_SUPPORTED;
}

unsigned nvmlDeviceGetGpuFabricInfo(nvml_device device, struct nvml_fabric *fabric)
{
    *fabric =
        (struct nvml_fabric){.status = (unsigned)fault(device, "FAKE_FABRIC_STATUS")};
    if (generation() >= 4)
        fabric->state = fault(device, "FAKE_FABRIC_WAITING") ? 2 : 3;
    if (setting("FAKE_RACK", 0)) {
        fabric->clique = 7;
        for (unsigned i = 0; i < sizeof fabric->cluster; i++)
            fabric->cluster[i] = (unsigned char)(0xa0 + i);
    }
    return 0;
}

unsigned nvmlDeviceGetGpuFabricInfoV(nvml_device device, struct nvml_fabric_v2 *info)
{
    if (setting("FAKE_OLD_FABRIC", 0))
        return NVML_API_FUNCTION_NOT_FOUND;
    if (info->version == NVML_API_FABRIC_VERSION_3 && setting("FAKE_FABRIC_SUMMARY", 0))
        ((struct nvml_fabric_v3 *)info)->summary =
            (unsigned char)fault(device, "FAKE_FABRIC_SUMMARY");
    else if (info->version != NVML_API_FABRIC_VERSION)
        return FAKE_VERSION_MISMATCH;
    info->health = (unsigned)fault(device, "FAKE_FABRIC_HEALTH");
    if (!info->health && generation() == 5)
        info->health = 0x1aa;
    return nvmlDeviceGetGpuFabricInfo(device, &info->fabric);
}

unsigned nvmlDeviceGetUtilizationRates(nvml_device device,
                                       struct nvml_utilization *busy)
{
    *busy = (struct nvml_utilization){99 - device->index, 50};
    return 0;
}

struct nvmlEventSet_st {
    nvml_device sick;
    unsigned long long told;
};

unsigned nvmlEventSetCreate(nvml_event_set *set)
{
    static struct nvmlEventSet_st only;
    *set = &only;
    return 0;
}

unsigned nvmlDeviceRegisterEvents(nvml_device device, unsigned long long types,
                                  nvml_event_set set)
{
    if (fault(device, "FAKE_NO_EVENTS"))
        return FAKE_NOT_SUPPORTED;
    if (device->index == 1 && types & NVML_API_EVENT_XID)
        set->sick = device;
    return 0;
}

/* FAKE_XID comes FAKE_XIDS times. */
unsigned nvmlEventSetWait_v2(nvml_event_set set, struct nvml_event *event, unsigned ms)
{
    if (!set->sick || !fault(set->sick, "FAKE_XID") ||
        set->told >= setting("FAKE_XIDS", 1)) {
        usleep(1000 * ms);
        return NVML_API_TIMEOUT;
    }
    set->told++;
    *event = (struct nvml_event){set->sick, NVML_API_EVENT_XID, setting("FAKE_XID", 0)};
    return 0;
}

static unsigned link_count(void)
{
    unsigned usual = generation() >= 4 ? 18 : generation() == 3 ? 12 : 3 * generation();
    return (unsigned)setting("FAKE_LINKS", usual);
}

/* FAKE_LINKS_DOWN and FAKE_LINKS_ASLEEP are masks. */
unsigned nvmlDeviceGetNvLinkState(nvml_device device, unsigned link, unsigned *state)
{
    if (link >= link_count())
        return NVML_API_INVALID_ARGUMENT;
    *state = fault(device, "FAKE_LINKS_DOWN") >> link & 1     ? 0
             : fault(device, "FAKE_LINKS_ASLEEP") >> link & 1 ? NVML_API_LINK_ASLEEP
                                                              : NVML_API_LINK_ACTIVE;
    return link == 2 && fault(device, "FAKE_LINK_SILENT") ? FAKE_UNKNOWN : 0;
}

static unsigned give(struct nvml_field *field, bool is_supported,
                     unsigned long long value)
{
    field->type = NVML_API_UNSIGNED_LONG_LONG;
    field->value.wide = value;
    return is_supported ? 0 : FAKE_NOT_SUPPORTED;
}

/* The faults of a link are link 5's, or FAKE_SICK_LINK's. */
static unsigned answer(nvml_device device, struct nvml_field *field)
{
    unsigned long long errors = fault(device, "FAKE_LINK_ERRORS");
    bool is_sick = field->scope == setting("FAKE_SICK_LINK", 5);
    switch (field->id) {
    case FIELD_MEMORY_TEMP:
        return give(field, true, generation() ? 40 + device->index : 0);
    case FIELD_RETIRED_SBE:
    case FIELD_RETIRED_DBE:
        return give(field, generation() == 2, field->id == FIELD_RETIRED_SBE ? 3 : 1);
    case FIELD_GET_GPU_RECOVERY_ACTION:
        return give(field, generation() >= 4, fault(device, "FAKE_ACTION"));
    case FIELD_RESET_STATUS:
        return give(field, generation() == 3, fault(device, "FAKE_ACTION"));
    case FIELD_NVLINK_LINK_COUNT:
        return give(field, true, link_count());
    case FIELD_NVLINK_GET_STATE:
        field->type = NVML_API_UNSIGNED;
        field->value.wide = ~0ULL; /* what lies beyond a narrow value is not cleared */
        return generation() < 4 ? FAKE_NOT_SUPPORTED
                                : nvmlDeviceGetNvLinkState(device, field->scope,
                                                           &field->value.plain);
    case FIELD_NVLINK_GET_SPEED:
        return give(field, generation() >= 4,
                    is_sick && fault(device, "FAKE_LINK_SLOW") ? 13281
                    : generation() == 5                        ? 53125
                                                               : 26562);
    case FIELD_NVLINK_SPEED_MBPS_COMMON:
        return give(field, generation() < 4, 25000);
    case FIELD_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL:
    case FIELD_NVLINK_REPLAY_ERROR_COUNT_TOTAL:
    case FIELD_NVLINK_RECOVERY_ERROR_COUNT_TOTAL:
        return give(field, generation() < 4, errors);
    case FIELD_NVLINK_ERROR_DL_REPLAY:
    case FIELD_NVLINK_ERROR_DL_RECOVERY:
    case FIELD_NVLINK_ERROR_DL_CRC:
        return give(field, generation() == 4, is_sick * errors);
    default:
        return give(field,
                    generation() == 5 && field->id <= FIELD_NVLINK_COUNT_SYMBOL_ERRORS,
                    is_sick * errors);
    }
}

unsigned nvmlDeviceGetFieldValues(nvml_device device, int count,
                                  struct nvml_field *fields)
{
    for (int i = 0; i < count; i++)
        fields[i].status = answer(device, &fields[i]);
    return 0;
}
