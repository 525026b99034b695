version: 1
summary: Any NVIDIA GPU node. What a survey without a contract checks.
gates:
  - {id: gpu-count, metric: gpu.count, each: node, min: 1}
  - {id: ecc-uncorrected, metric: gpu.ecc_uncorrected, each: gpu, max: 0}
  - {id: remap-pending, metric: gpu.remap_pending, each: gpu, max: 0}
  - {id: remap-failed, metric: gpu.remap_failed, each: gpu, max: 0}
  - {id: gpu-slowdown, metric: gpu.slowdown, each: gpu, max: 0}
  - {id: same-driver, metric: driver.version, each: node, same: true}
  - {id: same-kernel, metric: kernel.version, each: node, same: true, critical: false}
