{{- if not .Values.rbacOnly }}
apiVersion: v1
kind: Service
metadata:
  {{- include "justright.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "justright.selector" . | nindent 4 }}
    app.kubernetes.io/component: {{ include "justright.webRole" . }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
{{- $ingress := .Values.ingress }}
{{- if $ingress.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "justright.metadata" . | nindent 2 }}
  {{- with $ingress.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tlsSecret }}
  tls:
    - hosts: [{{ quote $ingress.host }}]
      secretName: {{ quote . }}
  {{- end }}
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths:
          - path: {{ printf "/%s" (trimAll "/" .Values.basePath) | quote }}
            pathType: Prefix
            backend:
              service:
                name: {{ include "justright.name" . }}
                port: {name: http}
{{- end }}
{{- end }}
