# Alert rules for chrefresh. Scrape all instances that share a store under one job.
#
# Every instance reports every view, so the rules about views take the lowest
# value: an instance that has lost the store raises none of them alone.
groups:
  - name: chrefresh
    rules:
      - alert: ChrefreshViewStale
        expr: |
          min by (job, database, view) (chrefresh_view_staleness_seconds) > 900
          unless min by (job, database, view) (chrefresh_view_stopped) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.database }}.{{ $labels.view }} is stale"
          description: "A refresh has been owed for {{ $value | humanizeDuration }}. The reason column of system.view_refreshes says why."

      - alert: ChrefreshLagMissed
        # The metric is 0 for a moment after each refresh, and while the sources rest.
        expr: |
          max by (job, database, view) (avg_over_time(chrefresh_view_misses_lag[5m])) > 0.5
          unless max by (job, database, view) (chrefresh_view_stopped) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.database }}.{{ $labels.view }} does not keep its target_lag"
          description: "The reason column of system.view_refreshes names the slowest view of its chain."

      - alert: ChrefreshViewFailing
        expr: min by (job, database, view) (chrefresh_view_failing) == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.database }}.{{ $labels.view }} is failing"
          description: "It has not succeeded since it failed. The exception column of system.view_refreshes has the error."

      - alert: ChrefreshRepairLacking
        expr: min by (job, database, view) (chrefresh_view_lacks_repair) == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.database }}.{{ $labels.view }} holds rows from before a repair"
          description: "A view further up was backfilled or rolled back. The reason column of system.view_refreshes says what to do."

      - alert: ChrefreshRestoreUnfinished
        expr: min by (job) (chrefresh_views_to_restore) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Tables of {{ $labels.job }} were restored without their views"
          description: "They are not refreshed. system.view_refreshes lists them, and chrefresh_restore() brings them back."

      - alert: ChrefreshNoLeader
        # A job whose instances are all down has no series left but "up".
        expr: |
          max by (job) (chrefresh_leader) == 0
          or (max by (job) (up) == 0 and on (job) last_over_time(chrefresh_leader[1d]))
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "No instance of {{ $labels.job }} leads"
          description: "No view is refreshed. If an instance runs, its log says why it cannot use the store."

      - alert: ChrefreshUpstreamDown
        expr: chrefresh_upstream_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot reach ClickHouse"
          description: "ClickHouse does not answer the service account. /readyz on the admin port has the cause."

      - alert: ChrefreshReplicaDown
        expr: chrefresh_upstreams_down > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot reach one of its upstreams"
          description: "Clients and refreshes use the others, and no view can be created. The instance's log names the server."
