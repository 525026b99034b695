# A trial against llama.cpp on this machine, with a kill and a restart under load.
# docs/inference-probe.md has the commands, and the script ./serve that starts the server.
version: 1
name: llama-trial
cluster: {nodes: localhost}
workload: {kind: inference}

inference:
  url: http://127.0.0.1:8080
  model: smollm2
  key_variable: LLAMA_API_KEY
  requests: 60
  rate: 0.3 requests/s
  mix: [{input: 32..64, output: 8..16}]
  answers:
    - {prompt: "What is the capital of France?", contains: Paris}
  answer_share: 10%
  retries: 7
  backoff: 250 ms
  lag: 100 ms
  server: {metrics: "http://127.0.0.1:8080/metrics"}

gates:
  - {id: first-token, metric: inference.ttft, where: {percentile: 50}, max: 5 s}
  - {id: between-tokens, metric: inference.itl, where: {percentile: 50}, max: 500 ms}

drills:
  in_service: curl -fs http://127.0.0.1:8080/health >/dev/null && echo localhost || true
  list:
    - id: kill
      kind: replica
      fault: The only server is killed, and the client retries until it is back
      inject: kill -KILL $(cat server.pid)
      blast_radius: localhost
      observer: the operator
      expected: Every request completes, and the server is whole within two minutes
      abort: {when: You make the file `stop`, unless: test ! -e stop}
      rollback: ./serve
      proof: curl -fs http://127.0.0.1:8080/health
      hold: 10 s
      steady: 40 s
      service: {completion: 100%, within: 2 min}
