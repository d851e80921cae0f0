{{- /* Values that are each valid, but can't work together. */ -}}
{{- $values := .Values -}}
{{- $secrets := .Values.secrets -}}

{{- if and (include "justright.confined" .) (semverCompare "<1.30-0" .Capabilities.KubeVersion.Version) -}}
{{- fail "The admission policy needs Kubernetes 1.30. Set admissionPolicy.enabled=false; settings are then changed with kubectl." -}}
{{- end -}}
{{- if not (or $values.admissionPolicy.enabled $values.admissionPolicy.activeVpas $values.readOnly) -}}
{{- fail "Only the policy can enforce admissionPolicy.activeVpas=false. Set admissionPolicy.enabled=true." -}}
{{- end -}}

{{- if not $values.rbacOnly -}}
{{- if regexMatch "://[^/@]*:.*@|[?&]password=" $values.postgresql.url -}}
{{- fail "postgresql.url holds a password, which anyone who may read pods would see. Move it to secrets.databasePassword, or the whole address to secrets.databaseUrl." -}}
{{- end -}}
{{- if regexMatch "@|[?&]password=" $values.redis.url -}}
{{- fail "redis.url holds a password, which anyone who may read pods would see. Move the address to secrets.redisUrl." -}}
{{- end -}}
{{- if or (and $values.postgresql.url $secrets.databaseUrl.name) (and $values.redis.url $secrets.redisUrl.name) -}}
{{- fail "Give each address once: postgresql.url or secrets.databaseUrl, and redis.url or secrets.redisUrl." -}}
{{- end -}}
{{- if and (include "justright.apart" .) (not (include "justright.onPostgres" .)) -}}
{{- fail "With Redis the roles run apart, and they can't share SQLite. Set postgresql.url or secrets.databaseUrl." -}}
{{- end -}}
{{- if and (include "justright.onPostgres" .) (not $secrets.secretKey.name) -}}
{{- fail "With PostgreSQL there is no volume for the key that signs sessions. Name a Secret in secrets.secretKey.name." -}}
{{- end -}}
{{- if ne (empty $values.clusters.contexts) (empty $secrets.kubeconfig.name) -}}
{{- fail "Further clusters need both clusters.contexts and secrets.kubeconfig.name." -}}
{{- end -}}
{{- if not (or $values.clusters.inCluster $values.clusters.contexts) -}}
{{- fail "There is no cluster to sync. Set clusters.inCluster=true, or list clusters.contexts." -}}
{{- end -}}
{{- if and (eq $values.auth.mode "oidc") (not (and $values.auth.oidc.issuer $values.auth.oidc.clientId)) -}}
{{- fail "auth.mode=oidc needs auth.oidc.issuer and auth.oidc.clientId." -}}
{{- end -}}
{{- if and (eq $values.auth.mode "proxy") (not $values.auth.proxy.addresses) -}}
{{- fail "auth.mode=proxy needs auth.proxy.addresses." -}}
{{- end -}}
{{- if and (has $values.auth.mode (list "oidc" "proxy")) (not $values.auth.grants) -}}
{{- fail "With this auth.mode, nobody may see anything without a grant. List some in auth.grants." -}}
{{- end -}}
{{- if and (eq $values.auth.mode "none") $values.auth.grants -}}
{{- fail "auth.grants have no effect without a login. Choose one in auth.mode." -}}
{{- end -}}
{{- if and $values.ingress.enabled (not $values.ingress.host) -}}
{{- fail "An Ingress needs ingress.host." -}}
{{- end -}}
{{- if and $values.metrics.serviceMonitor.enabled (ne $values.auth.mode "none") (not $secrets.metricsToken.name) -}}
{{- fail "With a login on, Prometheus needs a token. Name a Secret in secrets.metricsToken.name." -}}
{{- end -}}
{{- end -}}
