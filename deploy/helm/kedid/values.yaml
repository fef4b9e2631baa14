# No secret belongs here. Each is named by the Secret that holds it, in the release's namespace.

# No image is published: build the Dockerfile, and push it to a registry of your own.
image:
  repository: ""
  # A tag, or TAG@sha256:DIGEST.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# More than one needs a database.
replicas: 1

# A Secret with the URL of a PostgreSQL database. Without one, runs are kept in SQLite on a volume.
database:
  secretName: ""
  key: url

# SQLite's volume, which must be a disk and not a network share. Uninstalling keeps it.
persistence:
  size: 10Gi
  storageClassName: ""
  existingClaim: ""

# Lets the cluster's service accounts log in with their tokens.
serviceAccounts:
  enabled: true
  # The audience that a token must have. By default SERVICE.NAMESPACE, such as kedid.kedid.
  audience: ""
  # Creates the account SERVICE-admin, which is an admin of this tenant. Empty creates none.
  adminTenant: default
  # Who else may log in. Without a name, a grant is for every account of its namespace.
  #   - {namespace: shop, name: api, tenant: shop, roles: [author, runner], groups: []}
  grants: []

tls:
  # Turn it off only behind a mesh that encrypts.
  enabled: true
  # A kubernetes.io/tls Secret. Without one the chart makes a certificate, and keeps it over upgrades.
  secretName: ""
  # A Secret whose ca.crt signs the certificates of clients.
  clientCASecretName: ""

# Secrets whose keys become variables, such as OPENAI_API_KEY.
envSecrets: []
# Secrets that are mounted as /run/secrets/NAME/KEY, for a key_file or a client_secret_file.
fileSecrets: []

# The model, as provider:name, for a run that names none.
model: ""

# The text of the daemon's files, as from --set-file config.rules=rules.toml. A change restarts the pods.
config:
  # API keys, issuers and client certificates, beside the service accounts.
  credentials: ""
  models: ""
  mcp: ""
  # These two are null for none. Empty text is refused, since a file that was cut short would lift them all.
  rules: null
  quotas: null

# Gives notice of each pending approval, signed with a key from a Secret.
webhook:
  url: ""
  secretName: ""
  key: secret
  # Puts the call's arguments, and the model's reason for it, in each notice.
  content: false

console:
  enabled: true
  # Where browsers reach it, if you expose it.
  url: ""

# Any other flags, such as {max-runs: 5000, record-content: true}.
flags: {}
# Further variables, as a container has them, such as OTEL_EXPORTER_OTLP_ENDPOINT.
env: []

# With a database: when clients are told to reconnect, and how long a pod that is told to stop
# goes on serving while the cluster withdraws it.
maxConnectionAge: 10m
shutdownDelaySeconds: 5
# How long ephemeral runs and model requests then get to finish.
drainSeconds: 25

# Python's workers get half of the memory limit.
resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {memory: 2Gi}

# Needs a database, and takes the place of replicas.
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}

# For more than one replica.
disruptionBudget:
  enabled: true
  maxUnavailable: 1

service:
  type: ClusterIP
  annotations: {}

networkPolicy:
  enabled: true
  # Who may reach the API and the console. By default every pod; an empty list is anyone at all.
  clients:
    - namespaceSelector: {}
  # Who may read the metrics, which name tenants and need no login. An empty list is nobody.
  monitoring:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  # The TCP ports that kedid may call, beside DNS: HTTPS, the API server, PostgreSQL and OTLP.
  egressPorts: [443, 6443, 8443, 5432, 4318]
  # Further egress rules.
  egress: []

podAnnotations: {}
podLabels: {}
# For the daemon's own account, as a cloud's workload identity needs.
serviceAccountAnnotations: {}
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
