version: 1
summary: That each load was really tried. A contract with the section `contention` includes it by itself.
gates:
  - {id: contention-checkpoint-tested, metric: contention.tested, for: contention.checkpoint, where: {load: checkpoint}, each: node, min: 1}
  - {id: contention-loader-tested, metric: contention.tested, for: contention.loader, where: {load: loader}, each: node, min: 1}
  - {id: contention-both-tested, metric: contention.tested, for: contention.both, where: {load: both}, each: node, min: 1}
  - {id: contention-compute-tested, metric: contention.tested, for: contention.compute, where: {load: compute}, each: node, min: 1}
  - {id: contention-all-tested, metric: contention.tested, for: contention.all, where: {load: all}, each: node, min: 1}
