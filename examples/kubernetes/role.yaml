# All the rights that Shakedown needs, in one namespace:
#   kubectl apply --namespace NAME --filename role.yaml
# With --pods, it neither creates nor deletes pods, and reads no events.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: shakedown
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, create, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  # Optional: tells why a pod's volume or network cannot be set up.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: shakedown
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: shakedown
subjects:
  # Or {kind: User, name: YOU}.
  - kind: ServiceAccount
    name: shakedown
