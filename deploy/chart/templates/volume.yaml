{{- $persistence := .Values.persistence }}
{{- if and $persistence.enabled (not (or $persistence.existingClaim .Values.rbacOnly (include "justright.onPostgres" .))) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "justright.metadata" . | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with $persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ $persistence.size | quote }}
{{- end }}
