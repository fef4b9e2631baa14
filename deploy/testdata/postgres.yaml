# Replicas, with every file and Secret that the chart can pass on.
database: {secretName: database}
autoscaling: {enabled: true}
shutdownDelaySeconds: 3600
serviceAccounts:
  grants:
    - {namespace: postgres, name: shop, tenant: shop, roles: [author, runner], groups: [sales]}
tls: {clientCASecretName: clients}
envSecrets: [providers]
fileSecrets: [team]
model: fast
console: {url: "https://kedid.example.com"}
webhook: {url: "http://127.0.0.1:9/approvals", secretName: webhook, content: true}
flags: {max-steps: 2000000, record-content: true, retention: 48h}
env:
  - {name: KEDI_LOG_LEVEL, value: debug}
podLabels: {team: platform}
tolerations: [{key: spot, operator: Exists}]
config:
  credentials: |
    [[certificate]]
    dns = "*.shop.example.com"
    tenant = "shop"
    roles = ["host"]
  models: |
    [aliases]
    fast = "team:small"

    [providers.team]
    api = "openai"
    url = "http://127.0.0.1:9/v1"
    key_file = "/run/secrets/team/key"
  rules: |
    [approval.four-eyes]
    decider = "decider.name != caller.name"
  quotas: |
    [default]
    live_runs = 100
  mcp: |
    {"mcpServers": {}}
