#!/bin/sh
# Derives from config/ what the chart and the Prometheus Operator need in another form, so that each rule stands once.
set -eu
cd "$(dirname "$0")/.."
chart=charts/mhc-manager

{
	cat <<-END
		# Generated from alerts.yaml by \`make generate\`.
		apiVersion: monitoring.coreos.com/v1
		kind: PrometheusRule
		metadata:
		  name: mhc-manager
		  namespace: mhc-manager-system
		spec:
	END
	sed '/^#/d; s/^/  /' config/prometheus/alerts.yaml
} >config/prometheus/prometheus_rule.yaml

rm -rf $chart/crds $chart/files
mkdir $chart/crds $chart/files
cp config/crd/bases/*.yaml $chart/crds
cp config/admission/fence.yaml config/admission-quiet/quiet_fence.yaml config/prometheus/service_monitor.yaml config/prometheus/prometheus_rule.yaml \
	config/operator/quota.yaml config/rbac/manager.yaml config/rbac/leader_election.yaml config/rbac/remediation.yaml config/rbac/metrics_reader.yaml config/rbac/people.yaml $chart/files
