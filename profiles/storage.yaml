version: 1
summary: What any storage must show. A contract with the section `storage` includes it by itself.
gates:
  - {id: storage-write-tested, metric: storage.tested, for: storage.write, where: {test: write}, each: node, min: 1}
  - {id: storage-read-tested, metric: storage.tested, for: storage.read, where: {test: read}, each: node, min: 1}
  - {id: storage-metadata-tested, metric: storage.tested, for: storage.metadata, where: {test: metadata}, each: node, min: 1}
  - {id: storage-kv-tested, metric: storage.tested, for: storage.kv, where: {test: kv}, each: node, min: 1}
  - {id: storage-fill-tested, metric: storage.filled, for: storage.fill, each: node, min: 1 B}
  - {id: storage-intact, metric: storage.wrong, for: storage.write, where: {test: write}, each: node, max: 0}
  - id: storage-slow-writer
    metric: storage.node_pace
    for: storage.own-write
    where: {test: write}
    each: node
    min: 70%
    source: Our choice. A node that has lost one of two links to the storage is at 50%.
  - id: storage-slow-reader
    metric: storage.node_pace
    for: storage.own-read
    where: {test: read}
    each: node
    min: 70%
    source: Our choice. A node that has lost one of two links to the storage is at 50%.
