apiVersion: v1
kind: Namespace
metadata:
  name: mhc-manager-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
