/* SPDX-License-Identifier: Apache-2.0 */
/* A stand-in for NVML. Variables named FAKE_* set its GPUs and their faults. */

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "fake.h"

#define MIB (1ULL << 20)
#define UUID_START "GPU-fake-"

enum { MOST_GPUS = 64 };

unsigned nvmlInit_v2(void)
{
    return setting("FAKE_NO_DRIVER", 0) ? FAKE_DRIVER_NOT_LOADED : 0;
}

unsigned nvmlShutdown(void)
{
    return 0;
}

const char *nvmlErrorString(unsigned status)
{
    return status == FAKE_GPU_IS_LOST     ? "GPU is lost"
           : status == FAKE_UNKNOWN       ? "Unknown Error"
           : status == FAKE_NOT_SUPPORTED ? "Not Supported"
                                          : "Driver Not Loaded";
}

unsigned nvmlSystemGetDriverVersion(char *out, unsigned size)
{
    return say(out, size, "580.95.", (unsigned)setting("FAKE_DRIVER", 10));
}

unsigned nvmlSystemGetCudaDriverVersion_v2(int *version)
{
    *version = 12080;
    return 0;
}

unsigned nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = (unsigned)setting("FAKE_GPUS", 2);
    return 0;
}

unsigned nvmlDeviceGetHandleByIndex_v2(unsigned index, nvml_device *device)
{
    static struct nvmlDevice_st devices[MOST_GPUS];
    if (index >= MOST_GPUS || index >= setting("FAKE_GPUS", 2))
        return FAKE_NOT_FOUND;
    devices[index].index = index + (unsigned)setting("FAKE_FIRST_GPU", 0);
    *device = &devices[index];
    if (fault(*device, "FAKE_HANG"))
        pause();
    if (fault(*device, "FAKE_CRASH"))
        raise(SIGKILL);
    return fault(*device, "FAKE_LOST") ? FAKE_GPU_IS_LOST : 0;
}

unsigned nvmlDeviceGetHandleByUUID(const char *uuid, nvml_device *device)
{
    if (strncmp(uuid, UUID_START, strlen(UUID_START)) != 0)
        return FAKE_NOT_FOUND;
    return nvmlDeviceGetHandleByIndex_v2(
        (unsigned)strtoul(uuid + strlen(UUID_START), NULL, 10), device);
}

/* The nodes of a collective job on this one machine can have GPUs of their own. */
unsigned nvmlDeviceGetUUID(nvml_device device, char *out, unsigned size)
{
    const char *node = setting("FAKE_NODES_APART", 0) ? getenv("SHAKEDOWN_NODE") : NULL;
    snprintf(out, size, UUID_START "%u%s%s", device->index, node ? "-" : "",
             node ? node : "");
    return 0;
}

TEXT_CALL(nvmlDeviceGetName, "NVIDIA H100 80GB HBM", 3)
TEXT_CALL(nvmlDeviceGetSerial, "165000", device->index)
TEXT_CALL(nvmlDeviceGetVbiosVersion, "96.00.DA.00.0", 1)

NUMBER_CALL(nvmlDeviceGetPersistenceMode, 1)
NUMBER_CALL(nvmlDeviceGetPowerUsage, 71500)
NUMBER_CALL(nvmlDeviceGetEnforcedPowerLimit, 700000)
NUMBER_CALL(nvmlDeviceGetCurrPcieLinkGeneration, 1)
NUMBER_CALL(nvmlDeviceGetMaxPcieLinkGeneration, 5)
NUMBER_CALL(nvmlDeviceGetCurrPcieLinkWidth, fault(device, "FAKE_NARROW") ? 8 : 16)
NUMBER_CALL(nvmlDeviceGetMaxPcieLinkWidth, 16)

unsigned nvmlDeviceGetPciInfo_v3(nvml_device device, struct nvml_pci *pci)
{
    snprintf(pci->bus_id, sizeof pci->bus_id, "00000000:%02X:00.0",
             0x18 + device->index);
    return 0;
}

unsigned nvmlDeviceGetMemoryInfo_v2(nvml_device device, struct nvml_memory *memory)
{
    (void)device;
    memory->total = 81559 * MIB;
    memory->used = setting("FAKE_USED_MIB", 4) * MIB;
    return memory->version == NVML_API_MEMORY_VERSION ? 0 : FAKE_NOT_SUPPORTED;
}

unsigned nvmlDeviceGetBAR1MemoryInfo(nvml_device device, struct nvml_bar1 *bar1)
{
    if (fault(device, "FAKE_HANG_LATER"))
        pause();
    bar1->total = 131072 * MIB;
    return 0;
}

unsigned nvmlDeviceGetMigMode(nvml_device device, unsigned *current, unsigned *pending)
{
    (void)device;
    *current = 0;
    *pending = 1;
    return 0;
}

unsigned nvmlDeviceGetEccMode(nvml_device device, unsigned *current, unsigned *pending)
{
    (void)device;
    *current = 1;
    *pending = 0;
    return 0;
}

unsigned nvmlDeviceGetTotalEccErrors(nvml_device device, unsigned type,
                                     unsigned counter, unsigned long long *count)
{
    *count = type == NVML_API_ERRORS_CORRECTED ? 7 : fault(device, "FAKE_UNCORRECTED");
    if (counter == NVML_API_LIFETIME)
        *count += type == NVML_API_ERRORS_CORRECTED ? 30 : 1;
    if (fault(device, "FAKE_FALLEN")) /* off the bus, after the driver had met it */
        return FAKE_GPU_IS_LOST;
    return fault(device, "FAKE_NO_ECC") ? FAKE_NOT_SUPPORTED : 0;
}

unsigned nvmlDeviceGetRemappedRows(nvml_device device, unsigned *corrected,
                                   unsigned *uncorrected, unsigned *pending,
                                   unsigned *failed)
{
    *corrected = 2;
    *uncorrected = 1;
    *pending = (unsigned)fault(device, "FAKE_REMAP_PENDING");
    *failed = (unsigned)fault(device, "FAKE_REMAP_FAILED");
    return generation() < 3 ? FAKE_NOT_SUPPORTED : 0;
}

unsigned nvmlDeviceGetTemperature(nvml_device device, unsigned sensor,
                                  unsigned *degrees)
{
    *degrees = (unsigned)setting("FAKE_TEMPERATURE", 30 + device->index);
    return sensor == NVML_API_CORE_SENSOR ? 0 : FAKE_NOT_SUPPORTED;
}

unsigned nvmlDeviceGetTemperatureThreshold(nvml_device device, unsigned threshold,
                                           unsigned *degrees)
{
    (void)device;
    *degrees = 89;
    return threshold == NVML_API_SLOWDOWN_THRESHOLD ? 0 : FAKE_NOT_SUPPORTED;
}

unsigned nvmlDeviceGetClockInfo(nvml_device device, unsigned clock, unsigned *mhz)
{
    while (fault(device, "FAKE_HANG_SAMPLING"))
        usleep(10000);
    *mhz = clock == NVML_API_CLOCK_SM ? 1755 : 2619;
    return fault(device, "FAKE_FALLEN") ? FAKE_GPU_IS_LOST : 0;
}

unsigned nvmlDeviceGetMaxClockInfo(nvml_device device, unsigned clock, unsigned *mhz)
{
    (void)device;
    *mhz = clock == NVML_API_CLOCK_SM ? 1980 : 2619;
    return 0;
}

unsigned nvmlDeviceGetCurrentClocksThrottleReasons(nvml_device device,
                                                   unsigned long long *reasons)
{
    *reasons = 1 | fault(device, "FAKE_REASONS"); /* idle, which is healthy */
    return 0;
}
