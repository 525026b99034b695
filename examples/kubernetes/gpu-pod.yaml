# For --pod-template: a pod that takes all the GPUs of a node.
# Shakedown sets its name, its node and its command.
apiVersion: v1
kind: Pod
metadata:
  name: shakedown
spec:
  automountServiceAccountToken: false
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  containers:
    - name: main
      # The image of your workload. It needs sh and glibc.
      image: registry.example.com/training:1
      resources:
        limits:
          # Ask for every GPU: one that the pod is not given is reported as missing.
          nvidia.com/gpu: 8
      volumeMounts:
        - {name: shm, mountPath: /dev/shm}
  volumes:
    # NCCL needs more shared memory than a container's 64 MiB.
    - name: shm
      emptyDir: {medium: Memory}
