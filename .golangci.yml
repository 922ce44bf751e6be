version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nilnil
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (io.Closer).Close
        - (*database/sql.Rows).Close
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        only-handlers-post-statuses:
          files: ["$all", "!$test", "!**/handlers/*.go", "!**/internal/service/*.go"]
          deny:
            - pkg: sallyport/status
              desc: code that serves agents must have no way to post a status
        agents-cannot-reach-handlers:
          files: ["**/gateway/**", "**/internal/api/**", "**/internal/gitproxy/**", "**/internal/runner/**", "**/internal/runs/**"]
          deny:
            - pkg: sallyport/handlers
              desc: handlers can post statuses
        decisions-do-no-io:
          files: ["**/trust/*.go", "**/digest/*.go", "!$test"]
          deny:
            - pkg: database/sql
              desc: decisions are pure
            - pkg: os
              desc: decisions are pure
            - pkg: sallyport/internal/gh
              desc: decisions are pure
            - pkg: sallyport/internal/store
              desc: decisions are pure

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [sallyport]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
