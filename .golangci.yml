version: "2"
run:
  timeout: 15m
  build-tags: [libpcap, root, lab, slurm, browser, dist]
linters:
  default: standard
  enable: [errorlint, misspell, nilerr, revive, unconvert, unparam]
  settings:
    misspell:
      ignore-rules: [ect]
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [revive]
        text: QPS # QPs are queue pairs, not queries a second
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
