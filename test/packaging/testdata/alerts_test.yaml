# For promtool. Each alert is silent at the first instant, and fires at the second.
rule_files: [../../../config/prometheus/alerts.yaml]
tests:
- name: MHCManagerDown
  input_series:
  - {series: 'mhc_manager_active{dry_run="false", pod="leader"}', values: 1x10 stale}
  - {series: 'mhc_manager_active{dry_run="false", pod="standby"}', values: 0x30}
  - {series: 'mhc_manager_active{dry_run="true", pod="trial"}', values: 1x30}
  promql_expr_test:
  - {eval_time: 14m, expr: 'ALERTS{alertname="MHCManagerDown", alertstate="firing"}', exp_samples: []}
  - eval_time: 17m
    expr: ALERTS{alertname="MHCManagerDown", alertstate="firing"}
    exp_samples: [{labels: 'ALERTS{alertname="MHCManagerDown",alertstate="firing",severity="critical"}', value: 1}]
- name: MHCFenceMissing
  input_series:
  - {series: 'mhc_manager_handover_contested{namespace="ns", cluster="prod"}', values: 0x4 1x4}
  promql_expr_test:
  - {eval_time: 4m, expr: 'ALERTS{alertname="MHCFenceMissing", alertstate="firing"}', exp_samples: []}
  - eval_time: 5m
    expr: ALERTS{alertname="MHCFenceMissing", alertstate="firing"}
    exp_samples: [{labels: 'ALERTS{alertname="MHCFenceMissing",alertstate="firing",severity="critical",namespace="ns",cluster="prod"}', value: 1}]
- name: MHCFailoverUnavailable
  input_series:
  - {series: 'mhc_manager_failover_available{pod="leader"}', values: 1x4 0x20}
  promql_expr_test:
  - {eval_time: 19m, expr: 'ALERTS{alertname="MHCFailoverUnavailable", alertstate="firing"}', exp_samples: []}
  - eval_time: 20m
    expr: ALERTS{alertname="MHCFailoverUnavailable", alertstate="firing"}
    exp_samples: [{labels: 'ALERTS{alertname="MHCFailoverUnavailable",alertstate="firing",severity="warning",pod="leader"}', value: 1}]
- name: MHCClusterHandedBack
  input_series:
  - {series: 'mhc_manager_handed_back{namespace="ns", cluster="prod", reason="UnsupportedField"}', values: 1x20}
  promql_expr_test:
  - {eval_time: 14m, expr: 'ALERTS{alertname="MHCClusterHandedBack", alertstate="firing"}', exp_samples: []}
  - eval_time: 15m
    expr: ALERTS{alertname="MHCClusterHandedBack", alertstate="firing"}
    exp_samples: [{labels: 'ALERTS{alertname="MHCClusterHandedBack",alertstate="firing",severity="warning",namespace="ns",cluster="prod",reason="UnsupportedField"}', value: 1}]
- name: MHCBreakerTripped
  input_series:
  - {series: 'mhc_manager_breaker_tripped{namespace="ns", cluster="prod", healthcheck="workers"}', values: 1x3 0 1x10}
  promql_expr_test:
  - {eval_time: 9m, expr: 'ALERTS{alertname="MHCBreakerTripped", alertstate="firing"}', exp_samples: []}
  - eval_time: 10m
    expr: ALERTS{alertname="MHCBreakerTripped", alertstate="firing"}
    exp_samples: [{labels: 'ALERTS{alertname="MHCBreakerTripped",alertstate="firing",severity="critical",namespace="ns",cluster="prod",healthcheck="workers"}', value: 1}]
- name: MHCClusterUnreachable
  input_series:
  - {series: 'mhc_manager_workload_cluster_reachable{namespace="ns", cluster="prod"}', values: 1x4 0x10}
  promql_expr_test:
  - {eval_time: 9m, expr: 'ALERTS{alertname="MHCClusterUnreachable", alertstate="firing"}', exp_samples: []}
  - eval_time: 10m
    expr: ALERTS{alertname="MHCClusterUnreachable", alertstate="firing"}
    exp_samples: [{labels: 'ALERTS{alertname="MHCClusterUnreachable",alertstate="firing",severity="warning",namespace="ns",cluster="prod"}', value: 1}]
- name: MHCMachineReplaced
  input_series:
  - {series: 'mhc_manager_repairs_total{namespace="ns", cluster="prod", cause="UnhealthyNode", outcome="Replaced"}', values: 0x9 1x40 _x20 1x60}
  - {series: 'mhc_manager_repairs_total{namespace="ns", cluster="new", cause="NodeDeleted", outcome="Replaced"}', values: _x10 1x120}
  - {series: 'mhc_manager_repairs_total{namespace="ns", cluster="rebooted", cause="UnhealthyNode", outcome="Recovered"}', values: 0x9 1x120}
  promql_expr_test:
  - {eval_time: 9m, expr: 'ALERTS{alertname="MHCMachineReplaced", alertstate="firing"}', exp_samples: []}
  - eval_time: 10m
    expr: ALERTS{alertname="MHCMachineReplaced", alertstate="firing"}
    exp_samples:
    - {labels: 'ALERTS{alertname="MHCMachineReplaced",alertstate="firing",severity="info",namespace="ns",cluster="prod",cause="UnhealthyNode"}', value: 1}
    - {labels: 'ALERTS{alertname="MHCMachineReplaced",alertstate="firing",severity="info",namespace="ns",cluster="new",cause="NodeDeleted"}', value: 1}
  # A gap in the scrapes is no replacement.
  - {eval_time: 125m, expr: 'last_over_time(ALERTS{alertname="MHCMachineReplaced"}[80m])', exp_samples: []}
- name: MHCRepairStuck
  input_series:
  - {series: 'mhc_manager_oldest_repair_start_timestamp_seconds{namespace="ns", cluster="prod"}', values: 600x90}
  promql_expr_test:
  - {eval_time: 75m, expr: 'ALERTS{alertname="MHCRepairStuck", alertstate="firing"}', exp_samples: []}
  - eval_time: 76m
    expr: ALERTS{alertname="MHCRepairStuck", alertstate="firing"}
    exp_samples: [{labels: 'ALERTS{alertname="MHCRepairStuck",alertstate="firing",severity="warning",namespace="ns",cluster="prod"}', value: 1}]
- name: MHCRepairBlocked
  input_series:
  - {series: 'mhc_manager_held_repairs{namespace="ns", cluster="prod", healthcheck="workers", reason="TemplateUnavailable"}', values: 1x20}
  - {series: 'mhc_manager_held_repairs{namespace="ns", cluster="prod", healthcheck="workers", reason="MaxInFlight"}', values: 4x20}
  promql_expr_test:
  - {eval_time: 14m, expr: 'ALERTS{alertname="MHCRepairBlocked", alertstate="firing"}', exp_samples: []}
  - eval_time: 15m
    expr: ALERTS{alertname="MHCRepairBlocked", alertstate="firing"}
    exp_samples: [{labels: 'ALERTS{alertname="MHCRepairBlocked",alertstate="firing",severity="warning",namespace="ns",cluster="prod",healthcheck="workers",reason="TemplateUnavailable"}', value: 1}]
- name: MHCRetryStopped
  input_series:
  - {series: 'mhc_manager_held_repairs{namespace="ns", cluster="prod", healthcheck="workers", reason="RetryBackoff"}', values: 1x4 stale}
  - {series: 'mhc_manager_held_repairs{namespace="ns", cluster="prod", healthcheck="workers", reason="RetryStopped"}', values: _x5 1x5}
  promql_expr_test:
  - {eval_time: 4m, expr: 'ALERTS{alertname="MHCRetryStopped", alertstate="firing"}', exp_samples: []}
  - eval_time: 5m
    expr: ALERTS{alertname="MHCRetryStopped", alertstate="firing"}
    exp_samples: [{labels: 'ALERTS{alertname="MHCRetryStopped",alertstate="firing",severity="critical",namespace="ns",cluster="prod",healthcheck="workers"}', value: 1}]
- name: MHCExcludedMachineUnhealthy
  input_series:
  - {series: 'mhc_manager_excluded_unhealthy_machines{namespace="ns", cluster="prod", healthcheck="workers"}', values: 1x300}
  promql_expr_test:
  - {eval_time: 239m, expr: 'ALERTS{alertname="MHCExcludedMachineUnhealthy", alertstate="firing"}', exp_samples: []}
  - eval_time: 240m
    expr: ALERTS{alertname="MHCExcludedMachineUnhealthy", alertstate="firing"}
    exp_samples: [{labels: 'ALERTS{alertname="MHCExcludedMachineUnhealthy",alertstate="firing",severity="warning",namespace="ns",cluster="prod",healthcheck="workers"}', value: 1}]
- name: MHCMachineNotRepaired
  input_series:
  - {series: 'mhc_manager_unrepaired_machines{namespace="ns", cluster="prod", healthcheck="workers", reason="Observe"}', values: 1x35}
  - {series: 'mhc_manager_unrepaired_machines{namespace="ns", cluster="prod", healthcheck="other", reason="Paused"}', values: 0x35}
  promql_expr_test:
  - {eval_time: 29m, expr: 'ALERTS{alertname="MHCMachineNotRepaired", alertstate="firing"}', exp_samples: []}
  - eval_time: 30m
    expr: ALERTS{alertname="MHCMachineNotRepaired", alertstate="firing"}
    exp_samples: [{labels: 'ALERTS{alertname="MHCMachineNotRepaired",alertstate="firing",severity="warning",namespace="ns",cluster="prod",healthcheck="workers",reason="Observe"}', value: 1}]
- name: MHCPauseOverrun
  input_series:
  - {series: 'mhc_manager_warnings{namespace="ns", cluster="prod", healthcheck="workers", reason="PauseOverrun"}', values: 1x20}
  - {series: 'mhc_manager_warnings{namespace="ns", cluster="prod", healthcheck="other", reason="OverlappingChecks"}', values: 1x20}
  promql_expr_test:
  - {eval_time: 14m, expr: 'ALERTS{alertname="MHCPauseOverrun", alertstate="firing"}', exp_samples: []}
  - eval_time: 15m
    expr: ALERTS{alertname="MHCPauseOverrun", alertstate="firing"}
    exp_samples: [{labels: 'ALERTS{alertname="MHCPauseOverrun",alertstate="firing",severity="warning",namespace="ns",cluster="prod",healthcheck="workers"}', value: 1}]
- name: MHCPoolStopped
  input_series:
  - {series: 'mhc_manager_stopped_pools{namespace="ns", cluster="prod", healthcheck="workers"}', values: 1x20}
  - {series: 'mhc_manager_stopped_pools{namespace="ns", cluster="prod", healthcheck="other"}', values: 0x20}
  promql_expr_test:
  - {eval_time: 14m, expr: 'ALERTS{alertname="MHCPoolStopped", alertstate="firing"}', exp_samples: []}
  - eval_time: 15m
    expr: ALERTS{alertname="MHCPoolStopped", alertstate="firing"}
    exp_samples: [{labels: 'ALERTS{alertname="MHCPoolStopped",alertstate="firing",severity="warning",namespace="ns",cluster="prod",healthcheck="workers"}', value: 1}]
- name: MHCNeedsAttention
  input_series:
  - {series: 'mhc_manager_warnings{namespace="ns", cluster="prod", healthcheck="workers", reason="NodeNameTaken"}', values: 1x20}
  - {series: 'mhc_manager_warnings{namespace="ns", cluster="prod", healthcheck="other", reason="OverlappingChecks"}', values: 1x20}
  promql_expr_test:
  - {eval_time: 14m, expr: 'ALERTS{alertname="MHCNeedsAttention", alertstate="firing"}', exp_samples: []}
  - eval_time: 15m
    expr: ALERTS{alertname="MHCNeedsAttention", alertstate="firing"}
    exp_samples: [{labels: 'ALERTS{alertname="MHCNeedsAttention",alertstate="firing",severity="warning",namespace="ns",cluster="prod",healthcheck="workers",reason="NodeNameTaken"}', value: 1}]
- name: MHCRepairDelayed
  input_series:
  - {series: 'mhc_manager_held_repairs{namespace="ns", cluster="prod", healthcheck="workers", reason="Breaker"}', values: 1x3 0x60}
  - {series: 'mhc_manager_held_repairs{namespace="ns", cluster="prod", healthcheck="workers", reason="Cooldown"}', values: 0x3 1x60}
  promql_expr_test:
  - {eval_time: 59m, expr: 'ALERTS{alertname="MHCRepairDelayed", alertstate="firing"}', exp_samples: []}
  - eval_time: 60m
    expr: ALERTS{alertname="MHCRepairDelayed", alertstate="firing"}
    exp_samples: [{labels: 'ALERTS{alertname="MHCRepairDelayed",alertstate="firing",severity="warning",namespace="ns",cluster="prod",healthcheck="workers"}', value: 1}]
- name: MHCApprovalNeeded
  input_series:
  - {series: 'mhc_manager_held_repairs{namespace="ns", cluster="prod", healthcheck="workers", reason="Approval"}', values: 0 1x20}
  promql_expr_test:
  - {eval_time: 0m, expr: 'ALERTS{alertname="MHCApprovalNeeded", alertstate="firing"}', exp_samples: []}
  - eval_time: 20m
    expr: ALERTS{alertstate="firing", cluster="prod"}
    exp_samples: [{labels: 'ALERTS{alertname="MHCApprovalNeeded",alertstate="firing",severity="warning",namespace="ns",cluster="prod",healthcheck="workers"}', value: 1}]
- name: MHCCauseReported
  input_series:
  - {series: 'mhc_manager_reported_machines{namespace="ns", cluster="prod", healthcheck="workers", rule="detector-down"}', values: 3x20}
  promql_expr_test:
  - {eval_time: 14m, expr: 'ALERTS{alertname="MHCCauseReported", alertstate="firing"}', exp_samples: []}
  - eval_time: 15m
    expr: ALERTS{alertname="MHCCauseReported", alertstate="firing"}
    exp_samples: [{labels: 'ALERTS{alertname="MHCCauseReported",alertstate="firing",severity="warning",namespace="ns",cluster="prod",healthcheck="workers",rule="detector-down"}', value: 1}]
- name: MHCFleetSlotExpired
  input_series:
  - {series: 'mhc_manager_fleet_expired_slots{policy="edge", namespace="ns", cluster="prod", pod="one"}', values: _x5 1x5}
  - {series: 'mhc_manager_fleet_expired_slots{policy="edge", namespace="ns", cluster="prod", pod="two"}', values: _x5 1x5}
  promql_expr_test:
  - {eval_time: 4m, expr: 'ALERTS{alertname="MHCFleetSlotExpired", alertstate="firing"}', exp_samples: []}
  - eval_time: 5m
    expr: ALERTS{alertname="MHCFleetSlotExpired", alertstate="firing"}
    exp_samples: [{labels: 'ALERTS{alertname="MHCFleetSlotExpired",alertstate="firing",severity="warning",policy="edge",namespace="ns",cluster="prod"}', value: 1}]
