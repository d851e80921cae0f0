{{/* The file of --repositories. Each Secret's key becomes a file beside it. */}}
{{- define "justright.repositories" -}}
{{- $entries := list }}
{{- range $index, $entry := .Values.repositories }}
{{- $written := omit $entry "tokenSecret" "signingKeySecret" }}
{{- if $entry.tokenSecret }}{{ $_ := set $written "token_file" (printf "token-%d" $index) }}{{ end }}
{{- if $entry.signingKeySecret }}{{ $_ := set $written "signing_key_file" (printf "signing-key-%d" $index) }}{{ end }}
{{- with $entry.github_app }}
{{- $_ := set $written "github_app" (dict "id" .id "key_file" (printf "app-key-%d" $index)) }}
{{- end }}
{{- $entries = append $entries $written }}
{{- end }}
{{- toYaml $entries }}
{{- end -}}

{{/* The sources of a projected volume, whose tokens and keys follow their Secrets without a restart. */}}
{{- define "justright.repositoryFiles" -}}
- configMap:
    name: {{ include "justright.name" . }}-git
{{- range $index, $entry := .Values.repositories }}
{{- $app := $entry.github_app | default dict }}
{{- range $file, $secret := dict "token" $entry.tokenSecret "signing-key" $entry.signingKeySecret "app-key" $app.keySecret }}
{{- with $secret }}
- secret:
    name: {{ .name | quote }}
    items: [{key: {{ .key | quote }}, path: {{ $file }}-{{ $index }}}]
{{- end }}
{{- end }}
{{- end }}
{{- end -}}
