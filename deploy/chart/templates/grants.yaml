{{- if and .Values.auth.grants (not .Values.rbacOnly) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "justright.metadata" . | nindent 2 }}
data:
  grants.yaml: |
    {{- toYaml .Values.auth.grants | nindent 4 }}
{{- end }}
