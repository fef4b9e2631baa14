version: "2"

run:
  build-tags: [browser, clients, java, kube, live, mcp]

linters:
  default: standard
  enable:
    - containedctx
    - depguard
    - errorlint
    - gocritic
    - modernize
    - nolintlint
    - revive
    - unconvert
    - unparam

  settings:
    nolintlint:
      require-explanation: true
      require-specific: true

    # Imports point down: see the map in docs/architecture.md.
    # Each rule keeps one package from those below it. Tests may wire up whatever they need.
    depguard:
      rules:
        client:
          files: ["**/internal/**", "!**/cmd/**", "!$test"]
          deny:
            - { pkg: github.com/kedid/kedid/client, desc: the client is above the daemon }
        daemon:
          files: ["**/internal/{console,server,toolsets,review,webhook,runs,rules,quota,telemetry,store,adapters,engine,approval}/**", "!$test"]
          deny:
            - { pkg: github.com/kedid/kedid/internal/daemon, desc: only the commands wire up a daemon }
        console:
          files: ["**/internal/{server,toolsets,review,webhook,runs,rules,quota,telemetry,store,adapters,engine,approval}/**", "!$test"]
          deny:
            - { pkg: github.com/kedid/kedid/internal/console, desc: imports point down }
        server:
          files: ["**/internal/{toolsets,review,webhook,runs,rules,quota,telemetry,store,adapters,engine,approval}/**", "!$test"]
          deny:
            - { pkg: github.com/kedid/kedid/internal/server, desc: imports point down }
        feeds:
          files: ["**/internal/{runs,rules,quota,telemetry,store,adapters,engine,approval}/**", "!$test"]
          deny:
            - { pkg: github.com/kedid/kedid/internal/toolsets, desc: imports point down }
            - { pkg: github.com/kedid/kedid/internal/review, desc: imports point down }
            - { pkg: github.com/kedid/kedid/internal/webhook, desc: imports point down }
        runs:
          files: ["**/internal/{rules,quota,telemetry,store,adapters,engine,approval}/**", "!$test"]
          deny:
            - { pkg: github.com/kedid/kedid/internal/runs, desc: imports point down }
        operator:
          files: ["**/internal/{store,adapters,engine,approval}/**", "!$test"]
          deny:
            - { pkg: github.com/kedid/kedid/internal/rules, desc: imports point down }
            - { pkg: github.com/kedid/kedid/internal/quota, desc: imports point down }
            - { pkg: github.com/kedid/kedid/internal/telemetry, desc: imports point down }
        store:
          files: ["**/internal/{adapters,engine,approval}/**", "!$test"]
          deny:
            - { pkg: github.com/kedid/kedid/internal/store, desc: imports point down }
        engine:
          files: ["**/internal/{engine,approval}/**", "!$test"]
          deny:
            - { pkg: github.com/kedid/kedid/internal/adapters, desc: the engine knows no provider }
            - { pkg: github.com/openai, desc: the engine knows no provider }
            - { pkg: github.com/anthropics, desc: the engine knows no provider }
            - { pkg: google.golang.org/genai, desc: the engine knows no provider }
            - { pkg: github.com/kedid/kedid/gen, desc: the engine knows no gRPC }
            - { pkg: google.golang.org/grpc, desc: the engine knows no gRPC }
            - { pkg: database/sql, desc: the engine knows no SQL }
            - { pkg: github.com/jackc/pgx, desc: the engine knows no SQL }
            - { pkg: modernc.org/sqlite, desc: the engine knows no SQL }
        approval:
          files: ["**/internal/approval/**", "!$test"]
          deny:
            - { pkg: github.com/kedid/kedid/internal/engine, desc: imports point down }
        test-support:
          files: ["!$test"]
          deny:
            - { pkg: github.com/kedid/kedid/internal/modeltest, desc: it is for tests }
            - { pkg: github.com/kedid/kedid/internal/proctest, desc: it is for tests }

  exclusions:
    warn-unused: false
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/kedid/kedid]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
