version: "2"
run:
  timeout: 20m
  build-tags: [record]
linters:
  enable: [bodyclose, copyloopvar, durationcheck, errorlint, exhaustive, gocritic, misspell, nilerr, noctx, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    exhaustive:
      default-signifies-exhaustive: true
  exclusions:
    rules:
    # Writing Cluster API's deprecated conditions is part of the job.
    - linters: [staticcheck]
      text: "SA1019: .*cluster-api/api/core/v1beta2.* support for v1beta1"
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
