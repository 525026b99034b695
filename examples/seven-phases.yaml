# Accepts a pod for production training, through all seven phases. Check it with
# `shakedown lint`, and send the vendor the output of `shakedown lint --sheet`.
version: 1
name: pod-a
scope: production   # needs every phase: node, rdma, intranode, pairs, scale, train, soak

cluster:
  # The profile holds the gates of phases 1 to 5, each with its source (`shakedown explain`).
  profile: h100-sxm-8x400g-ib
  nodes: "gpu[001-032]"
  fabric: {layout: rail-optimised leaf and spine, oversubscription: "1:1"}

software: {driver: 570.86.15}                  # another version fails
site: {env: {NCCL_SOCKET_IFNAME: bond0}}       # settings of production, never of a diagnosis
workload: {name: our model, kind: training, sharded: true}   # adds all-gather and reduce-scatter
owners: {hardware: provider, fabric: provider, software: tenant, workload: tenant}

train: {storage: /mnt/shared/acceptance, model: 7b, tier: sustained, duration: 6 h}
soak: {duration: 24 h}   # phase 7, with its gates; `load: both` adds a day of the training job

attestations:
  - {id: burn-in, statement: Each node ran 72 h under load before delivery, owner: provider}

gates:
  # Phase 3. The profile's floor is at 16 GiB; vendors quote 4 GiB.
  - id: allreduce-node-4g
    metric: collective.busbw
    where: {op: all_reduce, ranks: 8, size: 4 GiB}
    each: node
    min: 450 GB/s

  # Phase 6. Take the limits from your own platform; these are made up.
  - id: training-rate
    metric: train.throughput
    min: 90%
    of: 400000 tokens/s
    repeats: {count: 3, rule: median}
  - id: scaling
    metric: train.scaling_efficiency
    min: 90%
    critical: false     # a miss holds the verdict until a waiver covers it
  - {id: restore, metric: checkpoint.restore_time, max: 3 min}
  - {id: checkpoint-age, metric: checkpoint.worst_age, max: 15 min}
  - {id: goodput, metric: goodput.provider, min: 95%}
