version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - exhaustive
    - gochecknoglobals
    - gochecknoinits
    - gocritic
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    # Each top-level folder imports only those below it. Tests are free.
    depguard:
      rules:
        product:
          files: ["!$test", "${config-path}/cmd/chrefresh/*", "${config-path}/cmd/internal/app/*"]
          deny:
            - {pkg: github.com/chrefresh/chrefresh/cmd/internal/demo, desc: it is for the demo and the tests}
            - {pkg: github.com/chrefresh/chrefresh/integration, desc: it is for the demo and the tests}
        admin:
          files: ["!$test", "${config-path}/admin/**"]
          list-mode: lax
          deny: &ours [{pkg: github.com/chrefresh/chrefresh, desc: it goes against the order in docs/architecture.md}]
          allow:
            - github.com/chrefresh/chrefresh/admin
            - github.com/chrefresh/chrefresh/proxy
            - github.com/chrefresh/chrefresh/scheduler
            - github.com/chrefresh/chrefresh/store
            - github.com/chrefresh/chrefresh/internal
        control:
          files: ["!$test", "${config-path}/proxy/control/**"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/chrefresh/chrefresh/proxy/control
            - github.com/chrefresh/chrefresh/proxy/session
            - github.com/chrefresh/chrefresh/scheduler$
            - github.com/chrefresh/chrefresh/scheduler/folding
            - github.com/chrefresh/chrefresh/scheduler/proof
            - github.com/chrefresh/chrefresh/scheduler/saved
            - github.com/chrefresh/chrefresh/scheduler/sharding
            - github.com/chrefresh/chrefresh/scheduler/widening
            - github.com/chrefresh/chrefresh/scheduler/trust
            - github.com/chrefresh/chrefresh/store
            - github.com/chrefresh/chrefresh/parser
            - github.com/chrefresh/chrefresh/internal
        # Connections know nothing of what a statement means.
        connections:
          files: ["!$test", "${config-path}/proxy/*.go", "${config-path}/proxy/session/*"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/chrefresh/chrefresh/proxy/session
            - github.com/chrefresh/chrefresh/parser
            - github.com/chrefresh/chrefresh/protocol
            - github.com/chrefresh/chrefresh/internal/chsql
        scheduler:
          files: ["!$test", "${config-path}/scheduler/*/**"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/chrefresh/chrefresh/scheduler
            - github.com/chrefresh/chrefresh/store
            - github.com/chrefresh/chrefresh/parser
            - github.com/chrefresh/chrefresh/internal
        store:
          files: ["!$test", "${config-path}/store/**"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/chrefresh/chrefresh/store
            - github.com/chrefresh/chrefresh/internal
        # These do no I/O.
        pure:
          files: ["!$test", "${config-path}/scheduler/*.go", "${config-path}/parser/*", "${config-path}/protocol/*", "${config-path}/internal/view/*", "${config-path}/internal/chsql/*"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/chrefresh/chrefresh/internal/view
            - github.com/chrefresh/chrefresh/internal/chsql
        ground:
          files: ["!$test", "${config-path}/internal/**"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/chrefresh/chrefresh/internal
    exhaustive:
      default-signifies-exhaustive: true
      ignore-enum-types: chsql\.Code$ # only those that we need have names
    misspell:
      ignore-rules: [cancelled]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: _test\.go$, linters: [exhaustive]}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/chrefresh/chrefresh]
