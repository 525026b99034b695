# The rights of the stage scheduler, for the account shakedown in the namespace shakedown:
#   kubectl apply --namespace shakedown --filename scheduler-role.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: shakedown-scheduler
rules:
  - apiGroups: [batch, batch.volcano.sh]
    resources: [jobs]
    verbs: [get, list, create, delete]
  - apiGroups: [""]
    resources: [pods, pods/log, events]
    verbs: [get, list]
  - apiGroups: [kueue.x-k8s.io]
    resources: [localqueues]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: shakedown-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: shakedown-scheduler}
subjects:
  - {kind: ServiceAccount, name: shakedown, namespace: shakedown}
---
# To see whether other people's pods are on the nodes, or in the queue.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shakedown-scheduler
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: shakedown-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: shakedown-scheduler}
subjects:
  - {kind: ServiceAccount, name: shakedown, namespace: shakedown}
