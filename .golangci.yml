version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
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
    # A statement flows proxy → session ← control → instance → leader → refresh → store.
    # Each rule lists all that a package may import of ours. Tests are free.
    depguard:
      rules:
        product:
          files: ["!$test", "!**/cmd/chrefresh-demo/*", "!**/internal/{demo,engine,testbed}/**"]
          deny:
            - {pkg: github.com/chrefresh/chrefresh/internal/demo, desc: it is for the demo and the tests}
            - {pkg: github.com/chrefresh/chrefresh/internal/engine, desc: it is for the demo and the tests}
            - {pkg: github.com/chrefresh/chrefresh/internal/testbed, desc: it is for the demo and the tests}
        view:
          files: ["!$test", "**/internal/view/*.go"]
          list-mode: lax
          deny: &ours [{pkg: github.com/chrefresh/chrefresh, desc: it goes against the flow in docs/architecture.md}]
        session:
          files: ["!$test", "**/internal/session/*.go"]
          list-mode: lax
          deny: *ours
        protocol:
          files: ["!$test", "**/protocol/*.go"]
          list-mode: lax
          deny: *ours
        proxy:
          files: ["!$test", "**/proxy/*.go"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/chrefresh/chrefresh/internal/session
            - github.com/chrefresh/chrefresh/internal/view
            - github.com/chrefresh/chrefresh/protocol
        parser:
          files: ["!$test", "**/parser/*.go"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/chrefresh/chrefresh/internal/view
        scheduler:
          files: ["!$test", "**/scheduler/*.go"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/chrefresh/chrefresh/internal/view
        catalog:
          files: ["!$test", "**/internal/catalog/*.go"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/chrefresh/chrefresh/internal/view
        upstream:
          files: ["!$test", "**/internal/upstream/*.go"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/chrefresh/chrefresh/internal/view
        store:
          files: ["!$test", "**/store/*.go"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/chrefresh/chrefresh/internal/upstream
            - github.com/chrefresh/chrefresh/internal/view
        trust:
          files: ["!$test", "**/internal/trust/*.go"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/chrefresh/chrefresh/internal/upstream
            - github.com/chrefresh/chrefresh/internal/view
            - github.com/chrefresh/chrefresh/parser
        refresh:
          files: ["!$test", "**/internal/refresh/*.go"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/chrefresh/chrefresh/internal/trust
            - github.com/chrefresh/chrefresh/internal/upstream
            - github.com/chrefresh/chrefresh/internal/view
            - github.com/chrefresh/chrefresh/parser
            - github.com/chrefresh/chrefresh/store
        leader:
          files: ["!$test", "**/internal/leader/*.go"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/chrefresh/chrefresh/internal/catalog
            - github.com/chrefresh/chrefresh/internal/refresh
            - github.com/chrefresh/chrefresh/internal/upstream
            - github.com/chrefresh/chrefresh/internal/view
            - github.com/chrefresh/chrefresh/parser
            - github.com/chrefresh/chrefresh/scheduler
            - github.com/chrefresh/chrefresh/store
        instance:
          files: ["!$test", "**/internal/instance/*.go"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/chrefresh/chrefresh/internal/leader
            - github.com/chrefresh/chrefresh/internal/upstream
            - github.com/chrefresh/chrefresh/internal/view
            - github.com/chrefresh/chrefresh/store
        control:
          files: ["!$test", "**/internal/control/*.go"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/chrefresh/chrefresh/internal/catalog
            - github.com/chrefresh/chrefresh/internal/instance
            - github.com/chrefresh/chrefresh/internal/session
            - github.com/chrefresh/chrefresh/internal/trust
            - github.com/chrefresh/chrefresh/internal/upstream
            - github.com/chrefresh/chrefresh/internal/view
            - github.com/chrefresh/chrefresh/parser
            - github.com/chrefresh/chrefresh/scheduler
            - github.com/chrefresh/chrefresh/store
    misspell:
      ignore-rules: [cancelled]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/chrefresh/chrefresh]
