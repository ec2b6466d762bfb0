# A Prometheus rule file. `make generate` wraps it in a PrometheusRule, and copies it into the chart.
groups:
- name: mhc-manager
  rules:
  - alert: MHCManagerDown
    expr: absent(mhc_manager_active{dry_run="false"} == 1)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: "No mhc-manager is at work: nothing is repaired, but by the built-in controller where claims have lapsed."
      runbook_url: https://github.com/mhc-manager/mhc-manager/blob/main/docs/metrics.md#mhcmanagerdown
  - alert: MHCFenceMissing
    expr: max by (namespace, cluster) (mhc_manager_handover_contested) == 1
    labels: {severity: critical}
    annotations:
      summary: "The built-in controller is at work on Cluster {{ $labels.namespace }}/{{ $labels.cluster }}, so no policy is enforced there."
      runbook_url: https://github.com/mhc-manager/mhc-manager/blob/main/docs/metrics.md#mhcfencemissing
  - alert: MHCFailoverUnavailable
    expr: mhc_manager_failover_available == 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "The built-in controller would not take over if mhc-manager went down."
      runbook_url: https://github.com/mhc-manager/mhc-manager/blob/main/docs/metrics.md#mhcfailoverunavailable
  - alert: MHCClusterHandedBack
    expr: max by (namespace, cluster, reason) (mhc_manager_handed_back) == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "Cluster {{ $labels.namespace }}/{{ $labels.cluster }} is left to the built-in controller: {{ $labels.reason }}."
      runbook_url: https://github.com/mhc-manager/mhc-manager/blob/main/docs/metrics.md#mhcclusterhandedback
  - alert: MHCBreakerTripped
    expr: max by (namespace, cluster, healthcheck) (mhc_manager_breaker_tripped) == 1
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: "Too many unhealthy Machines for the limit (maxUnhealthy) of {{ $labels.healthcheck }}: its repairs in Cluster {{ $labels.namespace }}/{{ $labels.cluster }} are held."
      runbook_url: https://github.com/mhc-manager/mhc-manager/blob/main/docs/metrics.md#mhcbreakertripped
  - alert: MHCClusterUnreachable
    expr: max by (namespace, cluster) (mhc_manager_workload_cluster_reachable) == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "The Nodes of Cluster {{ $labels.namespace }}/{{ $labels.cluster }} cannot be read, so nothing is repaired there."
      runbook_url: https://github.com/mhc-manager/mhc-manager/blob/main/docs/metrics.md#mhcclusterunreachable
  - alert: MHCMachineReplaced
    # The second half is for a counter that a new leader first exports at 1.
    expr: sum by (namespace, cluster, cause) (increase(mhc_manager_repairs_total{outcome="Replaced"}[30m]) > 0 or (mhc_manager_repairs_total{outcome="Replaced"} > 0 unless last_over_time(mhc_manager_repairs_total{outcome="Replaced"}[1d] offset 30m))) > 0
    labels: {severity: info}
    annotations:
      summary: "A Machine of Cluster {{ $labels.namespace }}/{{ $labels.cluster }} was replaced, for {{ $labels.cause }}."
      runbook_url: https://github.com/mhc-manager/mhc-manager/blob/main/docs/metrics.md#mhcmachinereplaced
  - alert: MHCRepairStuck
    expr: time() - min by (namespace, cluster) (mhc_manager_oldest_repair_start_timestamp_seconds) > 3600
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "A repair in Cluster {{ $labels.namespace }}/{{ $labels.cluster }} has been under way for over an hour."
      runbook_url: https://github.com/mhc-manager/mhc-manager/blob/main/docs/metrics.md#mhcrepairstuck
  - alert: MHCRepairBlocked
    expr: sum by (namespace, cluster, healthcheck, reason) (mhc_manager_held_repairs{reason=~"ClusterPaused|ControlPlaneReplacing|ControlPlaneRequestOpen|FailureDomain|HealthCheckPaused|InvalidConfiguration|OutOfSteps|PolicyPaused|PoolPaused|ReadFailed|RequestNotGone|RequestRefused|StaleStatus|StandingBy|TemplateUnavailable|WorkloadClusterUnverified|WriteRefused"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "Repairs in Cluster {{ $labels.namespace }}/{{ $labels.cluster }} are held by {{ $labels.reason }}."
      runbook_url: https://github.com/mhc-manager/mhc-manager/blob/main/docs/metrics.md#mhcrepairblocked
  - alert: MHCRepairDelayed
    expr: sum by (namespace, cluster, healthcheck) (mhc_manager_held_repairs{reason=~"(Breaker|ClusterOutage|Cooldown|FailureDomain|FleetMaxInFlight|FleetRateLimit|RateLimit)"}) > 0
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: "Breakers, their cooldowns, pace.rate or a fleet's limits have held repairs under {{ $labels.healthcheck }} in Cluster {{ $labels.namespace }}/{{ $labels.cluster }} for an hour."
      runbook_url: https://github.com/mhc-manager/mhc-manager/blob/main/docs/metrics.md#mhcrepairdelayed
  - alert: MHCFleetSlotExpired
    expr: max by (policy, namespace, cluster) (mhc_manager_fleet_expired_slots) > 0
    labels: {severity: warning}
    annotations:
      summary: "A repair in Cluster {{ $labels.namespace }}/{{ $labels.cluster }} has not moved on for an hour, and no longer counts for the limit of FleetRemediationPolicy {{ $labels.policy }}."
      runbook_url: https://github.com/mhc-manager/mhc-manager/blob/main/docs/metrics.md#mhcfleetslotexpired
  - alert: MHCApprovalNeeded
    expr: sum by (namespace, cluster, healthcheck) (mhc_manager_held_repairs{reason="Approval"}) > 0
    labels: {severity: warning}
    annotations:
      summary: "A repair under {{ $labels.healthcheck }} in Cluster {{ $labels.namespace }}/{{ $labels.cluster }} waits for approval."
      runbook_url: https://github.com/mhc-manager/mhc-manager/blob/main/docs/metrics.md#mhcapprovalneeded
  - alert: MHCCauseReported
    expr: max by (namespace, cluster, healthcheck, rule) (mhc_manager_reported_machines) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "Machines in Cluster {{ $labels.namespace }}/{{ $labels.cluster }} have a fault that rule {{ $labels.rule }} only reports."
      runbook_url: https://github.com/mhc-manager/mhc-manager/blob/main/docs/metrics.md#mhccausereported
  - alert: MHCRetryStopped
    expr: sum by (namespace, cluster, healthcheck) (mhc_manager_held_repairs{reason="RetryStopped"}) > 0
    labels: {severity: critical}
    annotations:
      summary: "Repairs under {{ $labels.healthcheck }} in Cluster {{ $labels.namespace }}/{{ $labels.cluster }} did not last, and have been stopped."
      runbook_url: https://github.com/mhc-manager/mhc-manager/blob/main/docs/metrics.md#mhcretrystopped
  - alert: MHCExcludedMachineUnhealthy
    expr: max by (namespace, cluster, healthcheck) (mhc_manager_excluded_unhealthy_machines) > 0
    for: 4h
    labels: {severity: warning}
    annotations:
      summary: "A paused or skipped Machine in Cluster {{ $labels.namespace }}/{{ $labels.cluster }} has been failing for four hours."
      runbook_url: https://github.com/mhc-manager/mhc-manager/blob/main/docs/metrics.md#mhcexcludedmachineunhealthy
  - alert: MHCMachineNotRepaired
    expr: max by (namespace, cluster, healthcheck, reason) (mhc_manager_unrepaired_machines) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: "A Machine in Cluster {{ $labels.namespace }}/{{ $labels.cluster }} is in trouble, and nothing will repair it: {{ $labels.reason }}."
      runbook_url: https://github.com/mhc-manager/mhc-manager/blob/main/docs/metrics.md#mhcmachinenotrepaired
  - alert: MHCPauseOverrun
    expr: max by (namespace, cluster, healthcheck) (mhc_manager_warnings{reason=~"PauseOverrun|PauseExpiryUnreadable"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "A pause under {{ $labels.healthcheck }} in Cluster {{ $labels.namespace }}/{{ $labels.cluster }} should have ended, and has not."
      runbook_url: https://github.com/mhc-manager/mhc-manager/blob/main/docs/metrics.md#mhcpauseoverrun
  - alert: MHCPoolStopped
    expr: max by (namespace, cluster, healthcheck) (mhc_manager_stopped_pools) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "A pool under {{ $labels.healthcheck }} in Cluster {{ $labels.namespace }}/{{ $labels.cluster }} is stopped: its next failed Machine will not be repaired."
      runbook_url: https://github.com/mhc-manager/mhc-manager/blob/main/docs/metrics.md#mhcpoolstopped
  - alert: MHCNeedsAttention
    expr: max by (namespace, cluster, healthcheck, reason) (mhc_manager_warnings{reason=~"CheckFailsHealthyMachines|CheckNeverFires|ConditionRestamped|FleetPolicyUnreadable|InvalidExpression|NodeFlapping|NodeNameTaken|PlannedWorkOverrun|RecoveryNotSeen|RepairStalled|RuleNeverMatches|TemplateUnavailable"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.healthcheck }} in Cluster {{ $labels.namespace }}/{{ $labels.cluster }} warns of {{ $labels.reason }}."
      runbook_url: https://github.com/mhc-manager/mhc-manager/blob/main/docs/metrics.md#mhcneedsattention
