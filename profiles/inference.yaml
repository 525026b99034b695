version: 1
summary: What any inference service must show. A contract with the section `inference` includes it by itself.
gates:
  - {id: inference-correct, metric: inference.wrong, max: 0}
  - {id: inference-isolated, metric: inference.leaks, for: inference.tenants, max: 0}
  - id: inference-completion
    metric: inference.completion
    where: {job: replay}
    min: 99%
    source: Our choice. A gate with this id replaces it.
  - id: inference-reconciled
    metric: inference.unreconciled
    where: {job: replay}
    max: 0
    critical: false
  - id: inference-length
    metric: inference.length
    where: {job: replay}
    min: 90%
    critical: false
    source: Our choice. Replies that end early are less work than was agreed.
  - id: inference-search
    metric: inference.max_rate
    for: inference.search
    min: 0 requests/s
    source: It only asks that the search comes to a result.
