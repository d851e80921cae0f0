{{/* The Prometheus that usage is read from. */}}

{{/* The address for the cluster that this release is in. One that names the cluster goes before one that names none. */}}
{{- define "justright.ownPrometheus" -}}
{{- $urls := dict }}
{{- range .Values.prometheus.urls }}
{{- $prefix := regexFind "^[^=:/]+=" . }}
{{- $_ := set $urls $prefix (trimPrefix $prefix .) }}
{{- end }}
{{- get $urls (printf "%s=" .Values.clusters.name) | default (get $urls "") }}
{{- end -}}

{{/* Takes a flag, its plain values, their separator, and an entry of .Values.secrets with further values. */}}
{{- define "justright.listFlag" -}}
{{- $variable := printf "JUSTRIGHT_%s" (.flag | upper | replace "-" "_") }}
{{- $text := join .separator .plain }}
{{- if and $text .secret.name }}
{{- include "justright.fromSecrets" (dict (printf "SECRET_%s" $variable) .secret) }}
- name: {{ $variable }}
  value: {{ printf "%s%s$(SECRET_%s)" (replace "$" "$$" $text) .separator $variable | quote }}
{{- else }}
{{- include "justright.flags" (dict .flag $text) }}
{{- include "justright.fromSecrets" (dict $variable .secret) }}
{{- end }}
{{- end -}}

{{- define "justright.prometheusEnv" -}}
{{- $own := .Values.prometheus }}
{{- $secrets := .Values.secrets }}
{{- include "justright.listFlag" (dict "flag" "prometheus-url" "plain" $own.urls "separator" "," "secret" $secrets.prometheusUrls) }}
{{- include "justright.listFlag" (dict "flag" "prometheus-header" "plain" $own.headers "separator" "\n" "secret" $secrets.prometheusHeaders) }}
{{- include "justright.flags" (dict
  "prometheus-selector" (join "\n" $own.selectors)
  "prometheus-token-file" (ternary "" "/etc/justright/prometheus/token" (empty $secrets.prometheusToken.name))
  "prometheus-ca" (ternary "" "/etc/justright/prometheus/ca.crt" (empty $secrets.prometheusCa.name))
) }}
{{- end -}}

{{/* The sources of a projected volume, whose files follow their Secrets without a restart. */}}
{{- define "justright.prometheusFiles" -}}
{{- range $path, $secret := dict "token" .Values.secrets.prometheusToken "ca.crt" .Values.secrets.prometheusCa }}
{{- if $secret.name }}
- secret:
    name: {{ $secret.name | quote }}
    items: [{key: {{ $secret.key | quote }}, path: {{ $path }}}]
{{- end }}
{{- end }}
{{- end -}}
