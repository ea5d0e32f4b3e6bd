# For the namespace that sessions run in: kubectl apply --namespace NAME -f sessions.yaml
# What the backend needs. Bind it to whoever runs sandbar.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sandbar-sessions
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/exec, pods/attach]
    verbs: [create, get]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
---
# No traffic to or from sessions, if the cluster's network plugin enforces policies. The session's
# own connection goes through the kubelet, and needs none.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sandbar-sessions
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/managed-by: sandbar
  policyTypes: [Ingress, Egress]
