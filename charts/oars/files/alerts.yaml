# Prometheus rules. The chart puts the release's namespace in place of the word in capitals.
rules:
  - alert: OarsNoLeader
    expr: absent(oars_scheduler_leader{namespace="NAMESPACE"} == 1)
    for: 2m
    labels: {severity: critical, namespace: "NAMESPACE"}
    annotations:
      summary: No scheduler of Oars leads.
      description: No commit or request starts any work. Look at the pods of oars-scheduler.
  - alert: OarsStatusesStale
    expr: min by (namespace, reason) (oars_statuses_stale{namespace="NAMESPACE"}) == 1
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: The statuses of Applications are not kept current.
      description: "They may say Synced and be wrong ({{ $labels.reason }}). Look at the pods of oars-scheduler and oars-worker."
  - alert: OarsRedisDown
    expr: max by (namespace) (oars_queue_up{namespace="NAMESPACE"}) == 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No scheduler of Oars can read Redis.
      description: Nothing is synced until Redis is back. A scheduler's /readyz gives the cause.
  - alert: OarsRedisTooSmall
    expr: max by (namespace) (oars_redis_needed_bytes{namespace="NAMESPACE"}) > 0
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: The Redis of Oars is too small.
      description: Nothing is synced while it is full. Raise its maxmemory to at least {{ $value | humanize1024 }}B, and its memory limit by a third more.
  - alert: OarsBacklog
    expr: max by (namespace) (oars_queue_oldest_wait_seconds{namespace="NAMESPACE"}) > 300
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Applications wait too long for a worker.
      description: The longest wait is {{ $value | humanizeDuration }}. `oars status` shows whether the workers are busy, unready or gone.
  - alert: OarsSettingsFallback
    expr: max by (namespace) (oars_settings_fallback{namespace="NAMESPACE"}) == 1
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: argocd-cm is missing or invalid.
      description: Oars goes on with the last good settings. Run oars status for the cause.
  - alert: OarsLeasesExpiring
    expr: sum by (namespace) (increase(oars_queue_lease_expiries_total{namespace="NAMESPACE"}[10m])) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Workers of Oars keep dying or freezing in the middle of tasks.
      description: Look for restarts of oars-worker, and for kills at its memory limit.
  - alert: OarsTasksStalled
    # A series begins at 1, which increase() cannot see. So a new series counts too, here and in the other
    # rules with an offset. This rule has no `for`, so it also asks that the process be young, or was scraped before.
    expr: >-
      sum by (namespace, step) (
      increase(oars_queue_stalls_total{namespace="NAMESPACE"}[15m]) > 0 or
      (oars_queue_stalls_total{namespace="NAMESPACE"} unless oars_queue_stalls_total{namespace="NAMESPACE"} offset 15m) and on (instance)
      (oars_build_info{namespace="NAMESPACE"} offset 15m or process_start_time_seconds{namespace="NAMESPACE"} > time() - 20 * 60))
    labels: {severity: warning}
    annotations:
      summary: A task of Oars overran its limit.
      description: The step was {{ $labels.step }}. The Application has an Event with the reason Stalled.
  - alert: OarsPollsFailing
    expr: sum by (namespace) (increase(oars_repository_polls_total{namespace="NAMESPACE", result="failed"}[10m])) > 0
    for: 20m
    labels: {severity: warning}
    annotations:
      summary: Oars cannot list a repository.
      description: New commits go unnoticed. Its Applications have a ComparisonError with the cause.
  - alert: OarsKindsUnwatched
    expr: max by (namespace, server) (oars_mirror_unknown_kinds{namespace="NAMESPACE"}) > 0
    for: 30m
    labels: {severity: info}
    annotations:
      summary: Oars cannot watch some kinds.
      description: Drift in {{ $value }} kinds of {{ $labels.server }} is noticed late. The scheduler's log names them.
  - alert: OarsSelfHealFight
    expr: >-
      sum by (namespace, app, object, field) (
      increase(oars_self_heal_fights_total{namespace="NAMESPACE"}[10m]) > 0 or
      (oars_self_heal_fights_total{namespace="NAMESPACE"} unless oars_self_heal_fights_total{namespace="NAMESPACE"} offset 10m))
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Something keeps undoing Oars' self-heal.
      description: "{{ $labels.field }} of {{ $labels.object }} in {{ $labels.app }} keeps being changed back."
  - alert: OarsWriteLoop
    expr: >-
      sum by (namespace, app) (
      increase(oars_write_loops_total{namespace="NAMESPACE"}[10m]) > 0 or
      (oars_write_loops_total{namespace="NAMESPACE"} unless oars_write_loops_total{namespace="NAMESPACE"} offset 10m))
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: An Application's status keeps returning to earlier states.
      description: "{{ $labels.app }} has an Event with the reason WriteLoop, which gives the cause."
  - alert: OarsDeletionBudgetExceeded
    expr: max by (namespace) (oars_applications_with_held_deletions{namespace="NAMESPACE", reason="budget"}) > 0
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: Many Applications were about to lose all their workloads, and Oars has held them.
      description: "`oars held` lists them. Revert the change, or answer with `oars approve` or `oars keep`."
  - alert: OarsDataHeld
    expr: max by (namespace) (oars_applications_with_held_deletions{namespace="NAMESPACE", reason="data"}) > 0
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: The deletion of data has waited an hour for a person.
      description: "`oars held` lists it. Revert the change, or answer with `oars approve` or `oars keep`."
  - alert: OarsPaused
    expr: max by (namespace) (oars_pauses{namespace="NAMESPACE"}) > 0
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: Oars has been paused for an hour.
      description: "`oars status` says what is paused and why, and `oars resume` ends it."
  - alert: OarsRolloutHalted
    expr: max by (namespace, policy) (oars_rollout_phase{namespace="NAMESPACE", phase="Halted"}) > 0
    labels: {severity: warning}
    annotations:
      summary: A rollout has halted.
      description: "`oars rollout status {{ $labels.policy }}` names the Application and the cause."
  - alert: OarsRolloutStalled
    expr: time() - max by (namespace, policy) (oars_rollout_stalled_since_seconds{namespace="NAMESPACE"}) > 120
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: A rollout has stood still for 30 minutes.
      description: "`oars rollout status {{ $labels.policy }}` says what it waits for. If that is out of date, see the leading scheduler's log."
  - alert: OarsRolloutMisconfigured
    expr: max by (namespace, policy) (oars_rollout_misconfigured{namespace="NAMESPACE"}) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: A RolloutPolicy keeps Applications from every change.
      description: "It is invalid, overlaps another, or leaves an Application in no stage. See `oars rollout status {{ $labels.policy }}`."
  - alert: OarsApplicationsUnowned
    expr: max by (namespace, reason) (oars_applications_unowned{namespace="NAMESPACE"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Some Applications have no controller.
      description: Neither Oars nor Argo CD's controller runs {{ $value }} Applications ({{ $labels.reason }}), so their status is out of date.
  - alert: OarsHeldByArgoCD
    expr: max by (namespace) (oars_applications_held{namespace="NAMESPACE"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Argo CD's controller has replicas, so Oars holds back.
      description: Oars leaves {{ $value }} Applications to it. Scale it to zero, in Git if Argo CD manages itself.
  - alert: OarsArgoCDRedisDown
    expr: min by (namespace) (oars_argocd_redis_up{namespace="NAMESPACE"}) == 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Oars cannot write to Argo CD's Redis.
      description: Argo CD's UI shows old resource trees and diffs, or none. Check the address, the password and the NetworkPolicies.
  - alert: OarsApplicationDegraded
    # Only the leader exports this metric. The range bridges a change of leader, here and in the next two.
    expr: max by (namespace, app) (max_over_time(oars_application_unsettled{namespace="NAMESPACE", state="Degraded", waits_for="nothing"}[2m]))
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: An Application has been Degraded for 15 minutes.
      description: "`oars why {{ $labels.app }}` gives the cause."
  - alert: OarsApplicationProgressing
    expr: max by (namespace, app) (max_over_time(oars_application_unsettled{namespace="NAMESPACE", state="Progressing", waits_for="nothing"}[2m]))
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: An Application has been Progressing for 30 minutes.
      description: "`oars why {{ $labels.app }}` names what has not become healthy."
  - alert: OarsApplicationOutOfSync
    expr: max by (namespace, app) (max_over_time(oars_application_unsettled{namespace="NAMESPACE", state="OutOfSync", waits_for="nothing"}[2m]))
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: An Application has been OutOfSync for an hour, and nothing holds its sync.
      description: "`oars why {{ $labels.app }}` says what differs, and why no sync has mended it."
