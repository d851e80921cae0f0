# For `promtool test rules`. Series that differ only in `pod` come from two dashboard replicas.
rule_files: [../../deploy/chart/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a stale sync alerts after a quarter of an hour, and a short one never
    interval: 1m
    input_series:
      - {series: 'justright_sync_stale{cluster="prod",pod="a"}', values: 0x4 1x30 0x10}
      - {series: 'justright_sync_stale{cluster="prod",pod="b"}', values: 0x4 1x30 0x10}
      - {series: 'justright_sync_stale{cluster="lab",pod="a"}', values: 0x4 1x10 0x30}
    alert_rule_test:
      - {eval_time: 19m, alertname: JustrightSyncStale}
      - eval_time: 21m
        alertname: JustrightSyncStale
        exp_alerts:
          - exp_labels: {cluster: prod, severity: warning}
            exp_annotations:
              summary: Justright's data for prod is old
              description: Its Health page, or `justright doctor`, says why the sync fails. If neither does, check the controller and the workers.
      - {eval_time: 40m, alertname: JustrightSyncStale}
      - {eval_time: 40m, alertname: JustrightMetricsAbsent}
      - eval_time: 70m
        alertname: JustrightMetricsAbsent
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Justright reports no cluster
              description: The dashboard is down, the scrape is refused, or no controller has ever run. Justright's other alerts can't fire.

  - name: a Prometheus that stays unavailable alerts after half an hour, and a restart or another problem never
    interval: 1m
    input_series:
      - {series: 'justright_cluster_problem{cluster="prod",code="prometheus_unavailable",pod="a"}', values: 1x40 stale}
      - {series: 'justright_cluster_problem{cluster="prod",code="prometheus_unavailable",pod="b"}', values: 1x40 stale}
      - {series: 'justright_cluster_problem{cluster="lab",code="prometheus_unavailable",pod="a"}', values: 1x15 stale}
      - {series: 'justright_cluster_problem{cluster="lab",code="standing_by",pod="a"}', values: 1x60}
    alert_rule_test:
      - {eval_time: 29m, alertname: JustrightPrometheusUnavailable}
      - eval_time: 31m
        alertname: JustrightPrometheusUnavailable
        exp_alerts:
          - exp_labels: {cluster: prod, severity: warning}
            exp_annotations:
              summary: Justright can't read the usage of prod from Prometheus
              description: The advice that comes from there is old or missing. The Health page, or `justright doctor`, says why.
      - {eval_time: 42m, alertname: JustrightPrometheusUnavailable}

  - name: under-provisioning alerts once for a namespace, after six hours
    interval: 1m
    input_series:
      - {series: 'justright_namespace_under_provisioned{cluster="prod",namespace="shop",pod="a"}', values: 2x400}
      - {series: 'justright_namespace_under_provisioned{cluster="prod",namespace="shop",pod="b"}', values: 2x400}
      - {series: 'justright_namespace_under_provisioned{cluster="prod",namespace="lab",pod="a"}', values: 0x400}
    alert_rule_test:
      - {eval_time: 5h59m, alertname: JustrightUnderProvisioned}
      - eval_time: 6h1m
        alertname: JustrightUnderProvisioned
        exp_alerts:
          - exp_labels: {cluster: prod, namespace: shop, severity: info}
            exp_annotations:
              summary: Containers in prod/shop request less than they need
              description: 2 of them request under 90% of the recommended CPU or memory. The namespace's page has the patches.

  - name: an OOM kill alerts for an hour, by container where there is such a series, else by namespace
    interval: 1m
    input_series:
      - series: justright_container_last_oom_kill_timestamp_seconds{cluster="prod",namespace="shop",kind="deployment",workload="web",container="app"}
        values: _x10 600x90
      - {series: 'justright_namespace_last_oom_kill_timestamp_seconds{cluster="prod",namespace="shop"}', values: _x10 600x90}
      - {series: 'justright_namespace_last_oom_kill_timestamp_seconds{cluster="edge",namespace="shop"}', values: _x10 600x90}
    alert_rule_test:
      - {eval_time: 9m, alertname: JustrightOomKilled}
      - eval_time: 11m
        alertname: JustrightOomKilled
        exp_alerts:
          - exp_labels: {cluster: prod, namespace: shop, kind: deployment, workload: web, container: app, severity: warning}
            exp_annotations:
              summary: OOM kill in prod/shop/web/app
              description: A container ran out of memory within the last hour. Its workload's page says what to request.
          - exp_labels: {cluster: edge, namespace: shop, severity: warning}
            exp_annotations:
              summary: OOM kill in edge/shop
              description: A container ran out of memory within the last hour. Its workload's page says what to request.
      - {eval_time: 71m, alertname: JustrightOomKilled}

  - name: a regression alerts at once and once for a namespace, until it is reverted or dismissed
    interval: 1m
    input_series:
      - {series: 'justright_namespace_open_regressions{cluster="prod",namespace="shop",pod="a"}', values: 0x9 2x9 0x9}
      - {series: 'justright_namespace_open_regressions{cluster="prod",namespace="shop",pod="b"}', values: 0x9 2x9 0x9}
      - {series: 'justright_namespace_open_regressions{cluster="prod",namespace="lab",pod="a"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 9m, alertname: JustrightResizeRegressed}
      - eval_time: 10m
        alertname: JustrightResizeRegressed
        exp_alerts:
          - exp_labels: {cluster: prod, namespace: shop, severity: warning}
            exp_annotations:
              summary: A resize in prod/shop has regressed
              description: Trouble began after 2 of its resizes. Justright's overview has the evidence and the revert.
      - {eval_time: 20m, alertname: JustrightResizeRegressed}

  - name: an address alerts once it has failed for half an hour
    interval: 1m
    input_series:
      - {series: 'justright_notifications_failing{address="1",pod="a"}', values: 1x10 0x30}
      - {series: 'justright_notifications_failing{address="2",pod="a"}', values: 1x40}
      - {series: 'justright_notifications_failing{address="2",pod="b"}', values: 1x40}
    alert_rule_test:
      - {eval_time: 29m, alertname: JustrightNotificationsFailing}
      - eval_time: 31m
        alertname: JustrightNotificationsFailing
        exp_alerts:
          - exp_labels: {address: "2", severity: warning}
            exp_annotations:
              summary: Justright can't send to address 2 of --notify
              description: Its messages wait for up to a week. The Health page says why they fail.

  - name: a repository alerts once it has failed for half an hour
    interval: 1m
    input_series:
      - {series: 'justright_repository_failing{repository="a"}', values: 1x10 0x30}
      - {series: 'justright_repository_failing{repository="b"}', values: 1x40}
    alert_rule_test:
      - {eval_time: 29m, alertname: JustrightRepositoryFailing}
      - eval_time: 31m
        alertname: JustrightRepositoryFailing
        exp_alerts:
          - exp_labels: {repository: b, severity: warning}
            exp_annotations:
              summary: Justright can't use b
              description: Its pull requests are neither opened nor kept current. The Health page says why.
