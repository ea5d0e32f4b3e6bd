apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: sandbar
handler: sandbar
scheduling:
  nodeSelector:
    sandbar: enabled
