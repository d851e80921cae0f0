{{- if and (include "justright.onPostgres" .) (not .Values.rbacOnly) (not .Values.maintenance) }}
# A hook, so that a migration that fails stops an upgrade before any pod is replaced.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "justright.name" . }}-migrate
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "justright.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 4
  template:
    metadata:
      labels:
        {{- include "justright.labels" . | nindent 8 }}
        app.kubernetes.io/component: migrate
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      {{- include "justright.podSpec" . | nindent 6 }}
      {{- if .Values.secrets.adminPassword.name }}
      initContainers:
        {{- include "justright.manage" (list . "migrate") | nindent 8 }}
      containers:
        {{- include "justright.manage" (list . "ensure_admin") | nindent 8 }}
      {{- else }}
      containers:
        {{- include "justright.manage" (list . "migrate") | nindent 8 }}
      {{- end }}
      volumes:
        {{- include "justright.volumes" . | nindent 8 }}
{{- end }}
