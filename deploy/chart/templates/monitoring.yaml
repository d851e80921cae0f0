{{- $metrics := .Values.metrics }}
{{- if and $metrics.serviceMonitor.enabled (not .Values.rbacOnly) }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "justright.metadata" . | nindent 2 }}
    {{- with $metrics.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "justright.selector" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ $metrics.serviceMonitor.interval }}
      # The labels namespace and container name the workload, not Justright's own pod.
      honorLabels: true
      {{- if .Values.secrets.metricsToken.name }}
      authorization:
        credentials:
          {{- toYaml .Values.secrets.metricsToken | nindent 10 }}
      {{- end }}
{{- end }}
{{- if and $metrics.prometheusRule.enabled (not .Values.rbacOnly) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "justright.metadata" . | nindent 2 }}
    {{- with $metrics.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
