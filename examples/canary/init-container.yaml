# A pod whose work starts only if the GPUs that it was given have no fault.
# Each node has the tarball unpacked in /opt/shakedown (docs/install.md), and the baseline there too.
apiVersion: v1
kind: Pod
metadata:
  name: training
spec:
  # A fault then fails the pod. Under another policy the canary is tried until it passes.
  restartPolicy: Never
  automountServiceAccountToken: false
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  initContainers:
    - name: canary
      # The image of your workload. It needs sh, glibc and cuBLASLt.
      image: registry.example.com/training:1
      command:
        - sh
        - -c
        # Only a fault keeps the work from starting. A broken baseline must not stop every pod,
        # nor must an image in which the executable cannot start, which also gives status 1.
        - |
          report=$(/opt/shakedown/bin/shakedown canary --baseline /opt/shakedown/baseline.jsonl \
            --node "$NODE" --approve --only visible --ignore os.version --ignore 'xid.*')
          printf '%s\n' "$report"
          case $report in fault:*) exit 1 ;; esac
      terminationMessagePolicy: FallbackToLogsOnError
      env:
        - name: NODE
          valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
      resources:
        # As many as the work asks for, so that it is handed the same ones.
        limits: {nvidia.com/gpu: 2}
      volumeMounts:
        - {name: shakedown, mountPath: /opt/shakedown, readOnly: true}
  containers:
    - name: main
      image: registry.example.com/training:1
      resources:
        limits: {nvidia.com/gpu: 2}
  volumes:
    - name: shakedown
      hostPath: {path: /opt/shakedown}
