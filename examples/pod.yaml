# A contract for four nodes. The files in vendor/ are made up, to show a verdict:
# one port is slow, and one pair of nodes fell back to TCP.
version: 1
name: example-pod
scope: partial
cluster:
  nodes: "gpu[001-004]"
  gpus_per_node: 8
  rails: 8
  nic: {rate: 400 Gb/s}
  fabric: {type: infiniband}
owners: {fabric: provider}
gates:
  - id: rdma-write
    metric: rdma.bandwidth
    each: port
    min: 95%
    of: ceiling
  - id: allreduce-2node
    metric: collective.busbw
    where: {op: all_reduce, ranks: 16, size: 4 GiB}
    each: node
    min: 440 GB/s
    transport: rdma
  - id: training-rate
    metric: train.throughput
    min: 90%
    of: 50000 tokens/s
    repeats: {count: 3, rule: median}
    critical: false
