# Alert rules for Justright's /metrics, at either --metrics-detail. Every dashboard replica gives the same series,
# so each rule takes their max.
groups:
  - name: justright
    rules:
      - alert: JustrightSyncStale
        expr: max by (cluster) (justright_sync_stale) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Justright's data for {{ $labels.cluster }} is old
          description: Its Health page, or `justright doctor`, says why the sync fails. If neither does, check the controller and the workers.

      - alert: JustrightMetricsAbsent
        expr: absent(justright_sync_stale)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Justright reports no cluster
          description: The dashboard is down, the scrape is refused, or no controller has ever run. Justright's other alerts can't fire.

      # Long enough for a Prometheus to restart and replay its log.
      - alert: JustrightPrometheusUnavailable
        expr: max by (cluster) (justright_cluster_problem{code="prometheus_unavailable"}) == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Justright can't read the usage of {{ $labels.cluster }} from Prometheus
          description: The advice that comes from there is old or missing. The Health page, or `justright doctor`, says why.

      - alert: JustrightUnderProvisioned
        expr: max by (cluster, namespace) (justright_namespace_under_provisioned) > 0
        for: 6h
        labels:
          severity: info
        annotations:
          summary: Containers in {{ $labels.cluster }}/{{ $labels.namespace }} request less than they need
          description: "{{ $value }} of them request under 90% of the recommended CPU or memory. The namespace's page has the patches."

      # By container where those series exist, else by namespace.
      - alert: JustrightOomKilled
        expr: |
          time() - max by (cluster, namespace, kind, workload, container) (justright_container_last_oom_kill_timestamp_seconds) < 3600
          or on (cluster, namespace)
          time() - max by (cluster, namespace) (justright_namespace_last_oom_kill_timestamp_seconds) < 3600
        labels:
          severity: warning
        annotations:
          summary: OOM kill in {{ $labels.cluster }}/{{ $labels.namespace }}{{ with $labels.workload }}/{{ . }}/{{ $labels.container }}{{ end }}
          description: A container ran out of memory within the last hour. Its workload's page says what to request.

      - alert: JustrightResizeRegressed
        expr: max by (cluster, namespace) (justright_namespace_open_regressions) > 0
        labels:
          severity: warning
        annotations:
          summary: A resize in {{ $labels.cluster }}/{{ $labels.namespace }} has regressed
          description: Trouble began after {{ $value }} of its resizes. Justright's overview has the evidence and the revert.

      # Long enough for several retries.
      - alert: JustrightNotificationsFailing
        expr: max by (address) (justright_notifications_failing) == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Justright can't send to address {{ $labels.address }} of --notify
          description: Its messages wait for up to a week. The Health page says why they fail.

      - alert: JustrightRepositoryFailing
        expr: max by (repository) (justright_repository_failing) == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Justright can't use {{ $labels.repository }}
          description: Its pull requests are neither opened nor kept current. The Health page says why.
