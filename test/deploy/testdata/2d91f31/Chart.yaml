apiVersion: v2
name: mhc-manager
version: 0.1.0
