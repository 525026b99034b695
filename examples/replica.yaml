# The loss and restore of a replica under the agreed traffic, on a cluster with no scheduler:
#   shakedown run --contract replica.yaml --launcher ssh --dry-run
# The scripts in site/ stand for your own. Every command runs where you start `shakedown run`.
version: 1
name: serving-drill
cluster: {nodes: 'gpu[001-003]'}
workload: {kind: inference}

inference:
  url: https://serving.example/v1
  model: our-70b
  requests: 10000
  rate: 40 requests/s
  mix: [{input: 200..800, output: 100..300}]
  answers:
    - {prompt: "What is the capital of France? Answer in one word.", contains: Paris}
  retries: 2
  server:
    metrics: ["http://gpu001:8000/metrics", "http://gpu002:8000/metrics", "http://gpu003:8000/metrics"]
  rollback: site/deploy-last-good

# The drill holds the tails after the restore against these too.
gates:
  - {id: first-token, metric: inference.ttft, where: {percentile: 99}, max: 400 ms}
  - {id: between-tokens, metric: inference.itl, where: {percentile: 99}, max: 50 ms}

drills:
  in_service: site/balancer healthy-backends
  list:
    - id: replica
      kind: replica
      fault: The server on gpu002 is killed, with requests in flight
      inject: ssh gpu002 'sudo -n systemctl mask --runtime vllm && sudo -n systemctl kill -s KILL vllm'
      blast_radius: gpu002
      observer: the serving team
      expected: The other two take its traffic within 15 s, and it serves again within 10 min
      abort: {when: Another replica's queue keeps growing, unless: site/queues-are-short}
      rollback: ssh gpu002 'sudo -n systemctl unmask --runtime vllm && sudo -n systemctl start vllm'
      proof: site/balancer healthy-backends | grep -qx gpu002
      hold: 2 min
      service: {completion: 99.5%, within: 10 min, outage: 15 s, retries: 2%, cache: 5%}
