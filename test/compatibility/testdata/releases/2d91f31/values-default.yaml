{}
# gives kind: MutatingAdmissionPolicy
# gives replicas: 2
# removes kind: ServiceMonitor
