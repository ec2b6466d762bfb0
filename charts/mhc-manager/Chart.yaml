apiVersion: v2
name: mhc-manager
description: Checks the health of Cluster API's Machines, in place of the built-in MachineHealthCheck controller
type: application
version: 0.1.0
appVersion: dev
kubeVersion: ">=1.30.0-0"
