version: "2"

run:
  build-tags: [release, chaos, argocd, upgrade, bench]
  allow-serial-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/oars-cd/oars]

linters:
  default: none
  enable:
    - bodyclose
    - depguard
    - errcheck
    - errorlint
    - gocritic
    - govet
    - ineffassign
    - misspell
    - nilerr
    - nolintlint
    - revive
    - staticcheck
    - unconvert
    - unused

  exclusions:
    # Allows an unchecked Close, Flush, Remove or print.
    presets: [std-error-handling]
    rules:
      # Users' kustomizations still have the fields that Kustomize deprecates.
      - {path: internal/manifests/render/kustomize/, linters: [staticcheck], text: "SA1019: k\\."}

  settings:
    errorlint:
      # %v is how an error is deliberately kept out of the chain.
      errorf: false
    gocritic:
      disabled-checks: [ifElseChain, singleCaseSwitch, appendAssign]
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      # ST1005 would forbid messages that start with a kind, such as Application. QF are editor suggestions.
      # The last five analyse the code of every dependency, which takes over ten minutes on two cores.
      checks: [all, -ST1000, -ST1003, -ST1005, -ST1020, -ST1021, -ST1022, -QF*, -S1011, -SA4017, -SA4018, -SA4023, -SA5012]
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,*testing.B,testing.TB"}]
        - name: context-keys-type
        - name: dot-imports
        - name: error-return
        - name: errorf
        - name: exported
          arguments: [disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code

    # Imports run down the table in docs/architecture.md. Each row's rule lists the packages of this module
    # that it may import.
    depguard:
      rules:
        cli:
          list-mode: lax
          files: ["${config-path}/internal/cli/**", "!$test"]
          deny: &others [{pkg: github.com/oars-cd/oars/, desc: imports run down the table of packages}]
          allow:
            - github.com/oars-cd/oars/internal/cli
            - github.com/oars-cd/oars/internal/server/report
            - github.com/oars-cd/oars/internal/server/view
            - github.com/oars-cd/oars/internal/reconcile
            - github.com/oars-cd/oars/internal/argocd
            - github.com/oars-cd/oars/statecache
            - github.com/oars-cd/oars/internal/manifests
            - github.com/oars-cd/oars/internal/kube
            - github.com/oars-cd/oars/internal/store
            - github.com/oars-cd/oars/queue
            - github.com/oars-cd/oars/internal/config
            - github.com/oars-cd/oars/internal/api
            - github.com/oars-cd/oars/internal/parallel
            - github.com/oars-cd/oars/internal/wake
            - github.com/oars-cd/oars/internal/watch
            - github.com/oars-cd/oars/internal/version
        server:
          list-mode: lax
          files: ["${config-path}/internal/server/**", "!$test"]
          deny: *others
          allow:
            - github.com/oars-cd/oars/internal/server
            - github.com/oars-cd/oars/internal/reconcile
            - github.com/oars-cd/oars/internal/argocd
            - github.com/oars-cd/oars/statecache
            - github.com/oars-cd/oars/internal/manifests
            - github.com/oars-cd/oars/internal/kube
            - github.com/oars-cd/oars/internal/store
            - github.com/oars-cd/oars/queue
            - github.com/oars-cd/oars/internal/config
            - github.com/oars-cd/oars/internal/api
            - github.com/oars-cd/oars/internal/parallel
            - github.com/oars-cd/oars/internal/wake
            - github.com/oars-cd/oars/internal/watch
            - github.com/oars-cd/oars/internal/version
        tasks:
          list-mode: lax
          files: ["${config-path}/tasks/**", "!$test"]
          deny: *others
          allow:
            - github.com/oars-cd/oars/tasks
            - github.com/oars-cd/oars/internal/reconcile
            - github.com/oars-cd/oars/internal/argocd
            - github.com/oars-cd/oars/statecache
            - github.com/oars-cd/oars/internal/manifests
            - github.com/oars-cd/oars/internal/kube
            - github.com/oars-cd/oars/internal/store
            - github.com/oars-cd/oars/queue
            - github.com/oars-cd/oars/internal/config
            - github.com/oars-cd/oars/internal/api
            - github.com/oars-cd/oars/internal/parallel
            - github.com/oars-cd/oars/internal/wake
            - github.com/oars-cd/oars/internal/watch
            - github.com/oars-cd/oars/internal/version
        reconcile:
          list-mode: lax
          files: ["${config-path}/internal/reconcile/**", "!$test"]
          deny: *others
          allow:
            - github.com/oars-cd/oars/internal/reconcile
            - github.com/oars-cd/oars/internal/argocd
            - github.com/oars-cd/oars/statecache
            - github.com/oars-cd/oars/internal/manifests
            - github.com/oars-cd/oars/internal/kube
            - github.com/oars-cd/oars/internal/store
            - github.com/oars-cd/oars/queue
            - github.com/oars-cd/oars/internal/config
            - github.com/oars-cd/oars/internal/api
            - github.com/oars-cd/oars/internal/parallel
            - github.com/oars-cd/oars/internal/wake
            - github.com/oars-cd/oars/internal/watch
            - github.com/oars-cd/oars/internal/version
        argocd:
          list-mode: lax
          files: ["${config-path}/internal/argocd/**", "!$test"]
          deny: *others
          allow:
            - github.com/oars-cd/oars/internal/argocd
            - github.com/oars-cd/oars/statecache
            - github.com/oars-cd/oars/internal/manifests
            - github.com/oars-cd/oars/internal/kube
            - github.com/oars-cd/oars/internal/store
            - github.com/oars-cd/oars/queue
            - github.com/oars-cd/oars/internal/config
            - github.com/oars-cd/oars/internal/api
            - github.com/oars-cd/oars/internal/parallel
            - github.com/oars-cd/oars/internal/wake
            - github.com/oars-cd/oars/internal/watch
            - github.com/oars-cd/oars/internal/version
        statecache:
          list-mode: lax
          files: ["${config-path}/statecache/**", "!$test"]
          deny: *others
          allow:
            - github.com/oars-cd/oars/statecache
            - github.com/oars-cd/oars/internal/manifests
            - github.com/oars-cd/oars/internal/kube
            - github.com/oars-cd/oars/internal/store
            - github.com/oars-cd/oars/queue
            - github.com/oars-cd/oars/internal/config
            - github.com/oars-cd/oars/internal/api
            - github.com/oars-cd/oars/internal/parallel
            - github.com/oars-cd/oars/internal/wake
            - github.com/oars-cd/oars/internal/watch
            - github.com/oars-cd/oars/internal/version
        manifests:
          list-mode: lax
          files: ["${config-path}/internal/manifests/**", "!$test"]
          deny: *others
          allow:
            - github.com/oars-cd/oars/internal/manifests
            - github.com/oars-cd/oars/internal/kube
            - github.com/oars-cd/oars/internal/store
            - github.com/oars-cd/oars/queue
            - github.com/oars-cd/oars/internal/config
            - github.com/oars-cd/oars/internal/api
            - github.com/oars-cd/oars/internal/parallel
            - github.com/oars-cd/oars/internal/wake
            - github.com/oars-cd/oars/internal/watch
            - github.com/oars-cd/oars/internal/version
        kube:
          list-mode: lax
          files: ["${config-path}/internal/kube/**", "!$test"]
          deny: *others
          allow:
            - github.com/oars-cd/oars/internal/kube
            - github.com/oars-cd/oars/internal/store
            - github.com/oars-cd/oars/queue
            - github.com/oars-cd/oars/internal/config
            - github.com/oars-cd/oars/internal/api
            - github.com/oars-cd/oars/internal/parallel
            - github.com/oars-cd/oars/internal/wake
            - github.com/oars-cd/oars/internal/watch
            - github.com/oars-cd/oars/internal/version
        store:
          list-mode: lax
          files: ["${config-path}/internal/store/**", "${config-path}/queue/**", "!$test"]
          deny: *others
          allow:
            - github.com/oars-cd/oars/internal/store
            - github.com/oars-cd/oars/queue
            - github.com/oars-cd/oars/internal/config
            - github.com/oars-cd/oars/internal/api
            - github.com/oars-cd/oars/internal/parallel
            - github.com/oars-cd/oars/internal/wake
            - github.com/oars-cd/oars/internal/watch
            - github.com/oars-cd/oars/internal/version
        config:
          list-mode: lax
          files: ["${config-path}/internal/config/**", "!$test"]
          deny: *others
          allow:
            - github.com/oars-cd/oars/internal/config
            - github.com/oars-cd/oars/internal/api
            - github.com/oars-cd/oars/internal/parallel
            - github.com/oars-cd/oars/internal/wake
            - github.com/oars-cd/oars/internal/watch
            - github.com/oars-cd/oars/internal/version
        base:
          list-mode: lax
          files: ["${config-path}/internal/api/**", "${config-path}/internal/parallel/**", "${config-path}/internal/wake/**", "${config-path}/internal/watch/**", "${config-path}/internal/version/**", "!$test"]
          deny: *others
          allow:
            - github.com/oars-cd/oars/internal/api
            - github.com/oars-cd/oars/internal/parallel
            - github.com/oars-cd/oars/internal/wake
            - github.com/oars-cd/oars/internal/watch
            - github.com/oars-cd/oars/internal/version
        cmd:
          list-mode: lax
          files: ["${config-path}/cmd/**"]
          deny: [{pkg: github.com/oars-cd/oars/internal/testbed, desc: only for tests}]
        engine:
          list-mode: lax
          files: [$all]
          deny: [{pkg: github.com/argoproj/gitops-engine, desc: its other packages do not compile on this Kubernetes}]
          allow:
            - github.com/argoproj/gitops-engine/pkg/diff
            - github.com/argoproj/gitops-engine/pkg/sync/common
            - github.com/argoproj/gitops-engine/pkg/sync/hook
            - github.com/argoproj/gitops-engine/pkg/sync/syncwaves
            - github.com/argoproj/gitops-engine/pkg/utils/kube
        apiserver:
          list-mode: lax
          files: [$all, "!${config-path}/cmd/scheduler/**"]
          deny:
            - {pkg: github.com/oars-cd/oars/internal/server/externalmetrics, desc: it links the API server library; keep it out of the worker}
        queue:
          list-mode: lax
          files: ["${config-path}/queue/**"]
          deny:
            - {pkg: k8s.io, desc: the queue knows nothing of Kubernetes}
