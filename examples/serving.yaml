# A service that is already up: shakedown run inference --contract serving.yaml --dry-run
# The limits stand for those that you agreed, and site/deploy-last-good for your own script.
version: 1
name: serving
workload: {kind: inference}

inference:
  url: https://serving.example/v1
  model: our-70b
  build: image serving:2027.1, tensor parallel 8
  key_variable: SERVING_KEY
  body: {temperature: 0}
  requests: 10000
  rate: 40 requests/s
  mix:
    - {input: 200..800, output: 100..300, weight: 4}
    - {input: 6000, output: 500}
  answers:
    - {prompt: "What is the capital of France? Answer in one word.", contains: Paris}
    - {prompt: "What is 6 times 7? Answer with the number.", contains: "42"}
  timeout: 60 s
  server: {metrics: ["http://gpu001:8000/metrics", "http://gpu002:8000/metrics"]}
  # Runs once, where you start `shakedown run`, after a wrong answer or a leak.
  rollback: site/deploy-last-good
  search: {from: 20 requests/s, to: 120 requests/s, steps: 6}

gates:
  - {id: inference-completion, metric: inference.completion, min: 99.5%}
  - {id: first-token, metric: inference.ttft, where: {percentile: 99}, max: 200 ms}
  - {id: between-tokens, metric: inference.itl, where: {percentile: 99}, max: 50 ms}
  - {id: whole-reply, metric: inference.latency, where: {percentile: 99}, max: 30 s}
  - {id: headroom, metric: inference.max_rate, min: 50 requests/s}
