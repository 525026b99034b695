version: 1
summary: Eight H100 SXM a node on NVSwitch, with eight 400 Gb/s InfiniBand rails.
include: health
cluster:
  class: nvswitch
  gpus_per_node: 8
  gpu:
    model: NVIDIA H100 80GB HBM3
    generation: Hopper
    form_factor: SXM
    memory: 80 GB
    interconnect: NVSwitch
  nodes_per_domain: 1
  rails: 8
  nic: {rate: 400 Gb/s}
  fabric: {type: infiniband}
gates:
  - {id: ecc-enabled, metric: gpu.ecc, each: gpu, equals: enabled}
  - {id: persistence, metric: gpu.persistence, each: gpu, equals: enabled, critical: false}
  - {id: pcie-width, metric: gpu.pcie_width, each: gpu, equals: 16}
  - {id: acs, metric: pcie.acs_redirects, each: node, max: 0, attestable: true}

  - id: rdma-write-host
    metric: rdma.bandwidth
    where: {op: write, memory: host}
    each: port
    min: 95%
    of: ceiling
    source: Our calculation. 95% of the link rate, which is Azure's gate from GPU memory.
  - id: rdma-write-gpu
    metric: rdma.bandwidth
    where: {op: write, memory: gpu}
    each: port
    min: 90%
    of: ceiling
    source: >-
      Our calculation. Azure gates its own ND H100 v5 at 380 Gb/s (Azure/azurehpc-health-checks,
      conf/nd96isr_h100_v5.conf); this leaves 5% of the link rate for other boards.

  - id: allreduce-node
    metric: collective.busbw
    where: {op: all_reduce, ranks: 8, size: 16 GiB}
    each: node
    min: 460 GB/s
    source: Azure's gate (Azure/azurehpc-health-checks, conf/nd96isr_h100_v5.conf).
  - id: allreduce-2node
    metric: collective.busbw
    where: {op: all_reduce, ranks: 16, size: 4 GiB}
    each: node
    min: 440 GB/s
    transport: rdma
    source: >-
      Our calculation. 6% under the 466 GB/s measured on two nodes with 3,200 Gb/s each
      (KeitaW/p5-nccl-test-2024-07-19).
  - id: allreduce-all
    metric: collective.busbw
    where: {op: all_reduce, ranks: all, size: 4 GiB}
    each: node
    min: 300 GB/s
    transport: rdma
    source: Our calculation. 4% under the 314 GB/s measured on ten nodes (xxrjun/nccl-tests-cluster).
  - id: sharded-all
    for: sharded
    metric: collective.busbw
    where: {op: [all_gather, reduce_scatter], ranks: all, size: 16 GiB}
    each: node
    min: 300 GB/s
    transport: rdma
    source: Our calculation. 7% under the 323 GB/s measured on ten nodes (xxrjun/nccl-tests-cluster).
