# As it stands, this is one pod with SQLite on a volume, behind a password login. docs/install.md has examples.

# No image is published. Build the Dockerfile, and push it where the cluster can pull it.
image:
  repository: justright
  tag: "" # by default the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []
fullnameOverride: ""

# Recorded on the VPAs that this installation makes. By default <namespace>.<release>.
instance: ""
# Take over Goldilocks' VPAs, and another installation's, in enabled namespaces.
adopt: false
# Write nothing to any cluster, and hold no permission to.
readOnly: false
# Install only the service account, its permissions and its policies, for a Justright that runs in another cluster.
rbacOnly: false
# Stop Justright for a restore. With SQLite, an idle pod keeps the volume mounted.
maintenance: false

# Other flags of `justright serve`, without the dashes, as in {team-label: owner, group-pods-by: [dag_id]}.
# `watch-alerts: 'severity="page"'` picks the Prometheus alerts that count against a decrease, and `none` no alert.
flags: {}

clusters:
  # Whether to sync the cluster that Justright runs in, and what to call it.
  inCluster: true
  name: in-cluster
  # Further clusters: contexts of secrets.kubeconfig, each as `context` or `name=context`.
  contexts: []

# The price list, as in [{nodes: {karpenter.sh/capacity-type: spot}, cpu: 0.011, memory: 0.0015}], or as a file's text.
prices: []

# A central Argo CD, where Justright only lists Applications. One in a cluster that Justright syncs needs no entry.
argocd:
  # Whether it is in the cluster that Justright runs in, although clusters.inCluster is false.
  inCluster: false
  # Contexts of secrets.kubeconfig, each as `context` or `name=context`.
  contexts: []
  # What Argo CD calls a cluster, if that is neither its name nor the kubeconfig's server, as in [prod=eu-1].
  destinations: []

# A Prometheus to read usage from. Its login and certificate authority go under `secrets`.
prometheus:
  # Each is a URL, service://namespace/name:port or auto, for all clusters or as `cluster=…` for one.
  # For this cluster, service:// grants GET requests to that port of that Service, and auto to every Service.
  urls: []
  # Sign in to a managed Prometheus as the pod's cloud identity: aws, google or azure, as in [aws] or [prod=azure].
  # That identity comes from serviceAccount.annotations, and on Azure also from podLabels.
  auth: []
  # The labels that pick a cluster in a shared store, as in ['cluster="prod"'] or ['home=cluster="prod"'].
  selectors: []
  headers: [] # as in ["X-Scope-OrgID: team"] or ["prod=X-Scope-OrgID: team"]

# Regressions and the digest go to the addresses in secrets.notify. Their links need publicUrl.
notifications:
  digest: weekly # or daily, off

# The repositories to open pull requests in, and the chart repositories that may be fetched from, as in the file of
# --repositories. Tokens and keys come from Secrets that you make, and may change without a restart.
repositories: []
# - url: https://github.com/example/deploy.git
#   forge: github
#   tokenSecret: {name: justright, key: deploy-token}
#   # or github_app: {id: 12345, keySecret: {name: justright, key: app.pem}}
#   author: Justright <bot@example.com>
#   signingKeySecret: {name: justright, key: signing-key}
#   max_open: 10
# - charts: [https://charts.example.com]
# - charts: oci://registry.example.com/platform
#   username: justright
#   tokenSecret: {name: justright, key: registry-token}

# The address that people open, as in https://sizing.example.com. By default that of an Ingress with a tlsSecret.
publicUrl: ""
basePath: "" # as in /tools/sizing

auth:
  mode: password # or oidc, proxy, none
  # As in [{role: editor, groups: [shop-team], namespaces: [shop-*]}]. Needed for oidc and proxy.
  grants: []
  # Empty values keep the flags' defaults.
  oidc:
    issuer: ""
    clientId: ""
    userClaim: ""
    groupsClaim: ""
    scopes: []
  proxy:
    userHeader: ""
    groupsHeader: ""
    # The addresses or networks whose headers are believed.
    addresses: []

# The chart holds no secret and makes none up. Each of these names a key of a Secret that you make.
secrets:
  # Signs sessions. Needed with PostgreSQL; with SQLite, one is made at random and kept on the volume.
  secretKey: {name: "", key: secret-key}
  # Makes the user `admin`, unless it exists.
  adminPassword: {name: "", key: admin-password}
  oidcClientSecret: {name: "", key: oidc-client-secret}
  metricsToken: {name: "", key: metrics-token}
  databasePassword: {name: "", key: database-password}
  # In place of postgresql.url and redis.url, for addresses that hold a password.
  databaseUrl: {name: "", key: database-url}
  redisUrl: {name: "", key: redis-url}
  kubeconfig: {name: "", key: kubeconfig}
  # Added to prometheus.urls, with commas between them, and to prometheus.headers, one on each line.
  prometheusUrls: {name: "", key: prometheus-urls}
  prometheusHeaders: {name: "", key: prometheus-headers}
  # A bearer token, which may change without a restart, and a certificate authority in PEM.
  prometheusToken: {name: "", key: prometheus-token}
  prometheusCa: {name: "", key: prometheus-ca}
  # The same for single clusters, as in {prod: {name: justright, key: prod-token}}.
  prometheusTokenByCluster: {}
  prometheusCaByCluster: {}
  # Apprise addresses, one on each line, each as URL or team=URL.
  notify: {name: "", key: notify}

# With PostgreSQL, no volume is needed. With Redis too, the dashboard, controller and worker run apart.
postgresql:
  url: "" # as in postgres://justright@postgres:5432/justright
redis:
  url: "" # as in redis://redis:6379/0, or rediss://redis:6379/0?ssl_ca_certs=<a file from extraVolumeMounts>

# The volume for SQLite. It stays when the release is uninstalled.
persistence:
  enabled: true
  size: 5Gi
  storageClass: ""
  existingClaim: ""

# For the single pod, and for the container that makes the first login.
resources:
  requests: {cpu: 200m, memory: 512Mi}
  limits: {memory: 2Gi}
# For the roles apart.
dashboard:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
controller:
  resources:
    requests: {cpu: 200m, memory: 512Mi}
    limits: {memory: 2Gi}
worker:
  replicas: 1
  resources:
    requests: {cpu: 200m, memory: 512Mi}
    limits: {memory: 2Gi}

serviceAccount:
  # For a cloud identity: eks.amazonaws.com/role-arn, iam.gke.io/gcp-service-account or azure.workload.identity/client-id.
  annotations: {}
  # A Secret with a token that never expires, for the kubeconfig of a Justright in another cluster.
  tokenSecret: false

rbac:
  # Kinds with a /scale subresource that own pods. `justright doctor` names those that are missing here.
  customWorkloads:
    - {group: argoproj.io, resource: rollouts}
  # Kinds without /scale that own pods. They are only read, for their settings and their files in Git. Their pods get
  # advice from Prometheus without this too.
  podOwners:
    - {group: core.strimzi.io, resource: strimzipodsets}
  # Lets Justright list the objects of Argo CD, Flux and Config Sync, which lead to a workload's files in Git.
  # That includes the Helm values that stand in them.
  deployers: true
  # Lets Justright list all ConfigMaps, to see a heap that one sets. It keeps only those settings.
  # Without it, the memory of a container whose envFrom names a ConfigMap is not lowered.
  configMaps: false
  # With rbacOnly, for a central Argo CD's cluster: the account may list Applications, and nothing else.
  applicationsOnly: false
  # Lets the pages change namespaces although admissionPolicy is off. The account could then change any of their
  # labels, pod security included.
  unconfinedNamespaces: false

# Confines the account to Justright's own keys and VPAs. Needs Kubernetes 1.30. Without it, no workload can be written.
admissionPolicy:
  enabled: true
  # false also refuses every VPA that could restart or resize pods.
  activeVpas: true

service:
  type: ClusterIP
  port: 80
  annotations: {}

ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: false
  # The peers that may reach the pages, the API and /metrics. If there are none, all may. No other port is open.
  from: []
  # Further ingress rules, as for the ports of a service mesh.
  extraIngress: []
  # With any rules here, the pods reach only these and DNS. They must cover each API server, PostgreSQL, Redis,
  # Prometheus, the login provider, the repositories and the notification addresses.
  egress: []

metrics:
  detail: container # or namespace, for far fewer series
  # These two need the Prometheus Operator.
  serviceMonitor:
    enabled: false
    interval: 60s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}

# On OpenShift, the IDs 10001 below are left out, and the account may query the cluster's own monitoring.
# auto asks the cluster, so say true for `helm template`.
openshift: auto
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
podAnnotations: {}
podLabels: {} # for Azure's workload identity, {azure.workload.identity/use: "true"}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
# For a private certificate authority, a proxy and the like.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
