# For --pod-template: all the GPUs of a node, and a RoCE interface on each rail through Multus.
# The names of the networks and of the RDMA resources are the cluster's own. To find them:
#   kubectl get network-attachment-definitions
#   kubectl describe node NAME
apiVersion: v1
kind: Pod
metadata:
  name: shakedown
  annotations:
    k8s.v1.cni.cncf.io/networks: rail0,rail1,rail2,rail3,rail4,rail5,rail6,rail7
spec:
  automountServiceAccountToken: false
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  containers:
    - name: main
      # The image of your workload. It needs sh, glibc and the RDMA libraries.
      image: registry.example.com/training:1
      securityContext:
        capabilities:
          add: [IPC_LOCK] # RDMA pins memory
      resources:
        limits:
          nvidia.com/gpu: 8
          nvidia.com/rail0: 1
          nvidia.com/rail1: 1
          nvidia.com/rail2: 1
          nvidia.com/rail3: 1
          nvidia.com/rail4: 1
          nvidia.com/rail5: 1
          nvidia.com/rail6: 1
          nvidia.com/rail7: 1
      volumeMounts:
        - {name: shm, mountPath: /dev/shm}
  volumes:
    # NCCL needs more shared memory than a container's 64 MiB.
    - name: shm
      emptyDir: {medium: Memory}
