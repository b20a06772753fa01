# promtool test rules deploy/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a stale view alerts once, unless it is stopped, catches up, or only one instance thinks so
    interval: 1m
    input_series:
      - {series: 'chrefresh_view_staleness_seconds{job="c",instance="a",database="d",view="stale"}', values: 0+60x30}
      - {series: 'chrefresh_view_staleness_seconds{job="c",instance="b",database="d",view="stale"}', values: 0+60x30}
      - {series: 'chrefresh_view_stopped{job="c",instance="a",database="d",view="stale"}', values: 0x30}
      - {series: 'chrefresh_view_staleness_seconds{job="c",instance="a",database="d",view="stopped"}', values: 0+60x30}
      - {series: 'chrefresh_view_stopped{job="c",instance="a",database="d",view="stopped"}', values: 1x30}
      - {series: 'chrefresh_view_staleness_seconds{job="c",instance="a",database="d",view="slow"}', values: 0+60x18 0x11}
      - {series: 'chrefresh_view_staleness_seconds{job="c",instance="a",database="d",view="fresh"}', values: 0x30}
      - {series: 'chrefresh_view_staleness_seconds{job="c",instance="b",database="d",view="fresh"}', values: 0+60x30}
    alert_rule_test:
      - {eval_time: 20m, alertname: ChrefreshViewStale}
      - eval_time: 25m
        alertname: ChrefreshViewStale
        exp_alerts:
          - exp_labels: {severity: warning, job: c, database: d, view: stale}
            exp_annotations:
              summary: d.stale is stale
              description: A refresh has been owed for 25m 0s. The reason column of system.view_refreshes says why.

  - name: a failing view alerts until it is dropped, and one that recovers never does
    interval: 1m
    input_series:
      - {series: 'chrefresh_view_failing{job="c",instance="a",database="d",view="broken"}', values: 0 1x14 stale}
      - {series: 'chrefresh_view_failing{job="c",instance="a",database="d",view="flaky"}', values: 1x5 0 1x5 0x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: ChrefreshViewFailing}
      - eval_time: 12m
        alertname: ChrefreshViewFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: c, database: d, view: broken}
            exp_annotations:
              summary: d.broken is failing
              description: It has not succeeded since it failed. The exception column of system.view_refreshes has the error.
      - {eval_time: 17m, alertname: ChrefreshViewFailing}

  - name: a job without a leader alerts, also when all of it is down, but not a takeover or another program
    interval: 1m
    input_series:
      - {series: 'chrefresh_leader{job="takeover",instance="a"}', values: 1 1 stale}
      - {series: 'up{job="takeover",instance="a"}', values: 1 1 0x20}
      - {series: 'chrefresh_leader{job="takeover",instance="b"}', values: 0 0 0 1x20}
      - {series: 'up{job="takeover",instance="b"}', values: 1x20}
      - {series: 'chrefresh_leader{job="vacant",instance="a"}', values: 1 1 0x20}
      - {series: 'chrefresh_leader{job="down",instance="a"}', values: 1 1 stale}
      - {series: 'up{job="down",instance="a"}', values: 1 1 0x20}
      - {series: 'up{job="other",instance="a"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 3m, alertname: ChrefreshNoLeader}
      - eval_time: 15m
        alertname: ChrefreshNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, job: vacant}
            exp_annotations:
              summary: No instance of vacant leads
              description: &no_leader No view is refreshed. If an instance runs, its log says why it cannot use the store.
          - exp_labels: {severity: critical, job: down}
            exp_annotations: {summary: No instance of down leads, description: *no_leader}

  - name: an instance alerts while it cannot reach ClickHouse
    interval: 1m
    input_series:
      - {series: 'chrefresh_upstream_up{job="c",instance="a"}', values: 1 0 0 0 1}
      - {series: 'chrefresh_upstream_up{job="c",instance="b"}', values: 1 1 0 1 1}
    alert_rule_test:
      - eval_time: 2m
        alertname: ChrefreshUpstreamDown
        exp_alerts:
          - exp_labels: {severity: critical, job: c, instance: a}
            exp_annotations:
              summary: a cannot reach ClickHouse
              description: ClickHouse does not answer the service account. /readyz on the admin port has the cause.
      - {eval_time: 4m, alertname: ChrefreshUpstreamDown}

  - name: one of several upstreams alerts once it has been down for a while
    interval: 1m
    input_series:
      - {series: 'chrefresh_upstreams_down{job="c",instance="a"}', values: 0 1x6 0}
    alert_rule_test:
      - {eval_time: 3m, alertname: ChrefreshReplicaDown}
      - eval_time: 7m
        alertname: ChrefreshReplicaDown
        exp_alerts:
          - exp_labels: {severity: warning, job: c, instance: a}
            exp_annotations:
              summary: a cannot reach one of its upstreams
              description: Clients and refreshes use the others, and no view can be created. The instance's log names the server.

  - name: a restore alerts until it is finished
    interval: 1m
    input_series:
      - {series: 'chrefresh_views_to_restore{job="c",instance="a"}', values: 2x11 0}
    alert_rule_test:
      - eval_time: 11m
        alertname: ChrefreshRestoreUnfinished
        exp_alerts:
          - exp_labels: {severity: warning, job: c}
            exp_annotations:
              summary: Tables of c were restored without their views
              description: They are not refreshed. system.view_refreshes lists them, and chrefresh_restore() brings them back.
      - {eval_time: 12m, alertname: ChrefreshRestoreUnfinished}

  - name: a lag that is mostly missed alerts, and one late change or a stopped view does not
    interval: 1m
    input_series:
      - {series: 'chrefresh_view_misses_lag{job="c",instance="a",database="d",view="slow"}', values: 1 1 1 0 1 1 1 1 0 1 1}
      - {series: 'chrefresh_view_misses_lag{job="c",instance="a",database="d",view="once"}', values: 0 0 1 1 0x7}
      - {series: 'chrefresh_view_misses_lag{job="c",instance="a",database="d",view="off"}', values: 1x10}
      - {series: 'chrefresh_view_stopped{job="c",instance="a",database="d",view="off"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: ChrefreshLagMissed}
      - eval_time: 9m
        alertname: ChrefreshLagMissed
        exp_alerts:
          - exp_labels: {severity: warning, job: c, database: d, view: slow}
            exp_annotations:
              summary: d.slow does not keep its target_lag
              description: The reason column of system.view_refreshes names the slowest view of its chain.

  - name: rows that lack a repair alert after an hour, and a repair that arrives does not
    interval: 1m
    input_series:
      - {series: 'chrefresh_view_lacks_repair{job="c",instance="a",database="d",view="appends"}', values: 1x70}
      - {series: 'chrefresh_view_lacks_repair{job="c",instance="a",database="d",view="follows"}', values: 1x30 0x40}
    alert_rule_test:
      - {eval_time: 59m, alertname: ChrefreshRepairLacking}
      - eval_time: 61m
        alertname: ChrefreshRepairLacking
        exp_alerts:
          - exp_labels: {severity: warning, job: c, database: d, view: appends}
            exp_annotations:
              summary: d.appends holds rows from before a repair
              description: A view further up was backfilled or rolled back. The reason column of system.view_refreshes says what to do.
