version: 1
summary: What any soak must show, for each load. A contract with the section `soak` includes it by itself.
gates:
  - {id: soak-failures, metric: soak.failed_iterations, max: 0}
  - {id: soak-wrong, metric: soak.wrong, max: 0}
  - {id: soak-reboots, metric: soak.reboots, each: node, max: 0}
  - {id: soak-outages, metric: soak.outages, each: node, max: 0}
  - {id: soak-ecc, metric: soak.ecc_uncorrected, for: soak.gpus, each: gpu, max: 0}
  - {id: soak-xid, metric: soak.xid, for: soak.gpus, each: gpu, max: 0}
  # Each port that the inventory found has a result, which is unavailable if it went missing.
  - {id: soak-flaps, metric: soak.flaps, for: soak.fabric, each: node, max: 0}
  - id: soak-deviation
    metric: soak.deviation
    max: 3%
    source: Our choice, as is usual in acceptance tests of rented clusters.
  - id: soak-decline
    metric: soak.decline
    max: 3%
    source: Our choice. A steady decline of 5% must fail, and a daily swing of 1% either way must not.
  - id: soak-clock-decline
    metric: soak.clock_decline
    for: soak.gpus
    each: gpu
    max: 3%
    source: Our choice. Several steps of a GPU's clock.
  - id: soak-straggle
    metric: soak.straggle
    for: soak.fabric
    each: node
    max: 50%
    source: Our choice. The others wait for that node more often than not.
  - id: soak-throttled
    metric: soak.throttled
    for: soak.gpus
    each: gpu
    max: 1%
    source: Our choice. A power cap is usual under load, and is not counted.
  - id: soak-memory-growth
    metric: soak.memory_growth
    each: node
    max: 5%
    source: Our choice. Room for caches that fill after the warm-up.
  - id: soak-ecc-creep  # plan to replace such a GPU
    metric: soak.ecc_creep
    for: soak.gpus
    each: gpu
    max: 3
    critical: false
    source: Our choice. A burst is no trend, nor are the stray errors that a large fleet has by chance.
  - id: soak-checkpoints
    metric: soak.checkpoints
    for: soak.train
    min: 3
    source: Our choice. The fewest that show a cycle twice.
  - id: soak-checkpoint-growth
    metric: soak.checkpoint_growth
    for: soak.train
    max: 25%
    source: Our choice. Room for storage that others share.
