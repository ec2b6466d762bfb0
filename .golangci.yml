version: "2"
run:
  timeout: 20m
linters:
  enable: [bodyclose, copyloopvar, durationcheck, errorlint, exhaustive, gocritic, misspell, nilerr, noctx, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    exhaustive:
      default-signifies-exhaustive: true
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
