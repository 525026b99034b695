# Every ten minutes, a passive check of all nodes, through pods that already run on each of them
# and see all of its GPUs. The account needs ../kubernetes/role.yaml.
# The Job fails on anything but health, and its log says why.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: shakedown-canary
spec:
  schedule: "*/10 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 300
      template:
        spec:
          restartPolicy: Never
          serviceAccountName: shakedown
          containers:
            - name: canary
              # It needs shakedown and kubectl.
              image: registry.example.com/shakedown:1
              command:
                - shakedown
                - canary
                - --baseline=/opt/shakedown/baseline.jsonl
                - --passive
                - --launcher=kubernetes
                - --pods=app=shakedown-canary
                # Named here, so that a node whose pod is gone is reported.
                - --nodes=gpu[001-032]
                - --ignore=os.version
                - --ignore=xid.*
              volumeMounts:
                - {name: shakedown, mountPath: /opt/shakedown, readOnly: true}
          volumes:
            - name: shakedown
              hostPath: {path: /opt/shakedown}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: shakedown-canary
spec:
  selector:
    matchLabels: {app: shakedown-canary}
  template:
    metadata:
      labels: {app: shakedown-canary}
    spec:
      automountServiceAccountToken: false
      nodeSelector: {nvidia.com/gpu.present: "true"}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      # The runtime shows it every GPU, and the scheduler counts none as taken.
      runtimeClassName: nvidia
      containers:
        - name: main
          image: registry.example.com/shakedown:1
          command: [sleep, "2147483647"]
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
