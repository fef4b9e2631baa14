{{/* The entry of the credentials file for the cluster's own tokens. */}}
{{- define "kedid.issuer" -}}
{{- $grants := .Values.serviceAccounts.grants -}}
{{- with .Values.serviceAccounts.adminTenant -}}
{{- $admin := dict "namespace" $.Release.Namespace "name" (printf "%s-admin" (include "kedid.name" $)) "tenant" . "roles" (list "admin") -}}
{{- $grants = prepend $grants $admin -}}
{{- end -}}
# With no url, the issuer is that of the daemon's own token.
[[issuer]]
name = "cluster"
audience = {{ include "kedid.audience" . | toJson }}
jwks_url = "https://kubernetes.default.svc/openid/v1/jwks"
ca_file = "/run/kedid/cluster/ca.crt"
token_file = "/run/kedid/cluster/token"
{{- range $grants }}

[[issuer.grant]]
subject = {{ printf "system:serviceaccount:%s:%s" .namespace (.name | default "*") | toJson }}
tenant = {{ toJson .tenant }}
roles = {{ toJson .roles }}
{{- with .groups }}
groups = {{ toJson . }}
{{- end }}
{{- end }}
{{ end -}}

{{/* The files of /etc/kedid, by name. */}}
{{- define "kedid.files" -}}
{{- $config := .Values.config -}}
{{- $credentials := $config.credentials -}}
{{- if .Values.serviceAccounts.enabled -}}
{{- $credentials = printf "%s\n\n%s" $credentials (include "kedid.issuer" .) | trim -}}
{{- end -}}
{{- $files := dict "credentials.toml" $credentials "models.toml" $config.models "rules.toml" $config.rules "quotas.toml" $config.quotas "mcp.json" $config.mcp -}}
{{- range $name, $text := $files -}}
{{- if $text }}
{{ $name }}: {{ toYaml $text }}
{{- end -}}
{{- end -}}
{{- end -}}

{{/* Every flag that the chart manages. One that is empty is not passed. */}}
{{- define "kedid.flags" -}}
{{- $v := .Values -}}
listen: ":7450"
console: {{ ternary ":7451" "off" $v.console.enabled | quote }}
console-url: {{ and $v.console.enabled $v.console.url | toJson }}
metrics: ":7452"
credentials: /etc/kedid/credentials.toml
tls-cert: {{ and $v.tls.enabled "/run/kedid/tls/tls.crt" }}
tls-key: {{ and $v.tls.enabled "/run/kedid/tls/tls.key" }}
tls-client-ca: {{ and $v.tls.clientCASecretName "/run/kedid/client-ca/ca.crt" }}
plaintext: {{ not $v.tls.enabled }}
model: {{ toJson $v.model }}
models: {{ and $v.config.models "/etc/kedid/models.toml" }}
rules: {{ and $v.config.rules "/etc/kedid/rules.toml" | toJson }}
quotas: {{ and $v.config.quotas "/etc/kedid/quotas.toml" | toJson }}
mcp-config: {{ and $v.config.mcp "/etc/kedid/mcp.json" }}
webhook-url: {{ toJson $v.webhook.url }}
webhook-secret-file: {{ and $v.webhook.url "/run/kedid/webhook/secret" }}
webhook-content: {{ $v.webhook.content }}
drain: {{ int $v.drainSeconds }}s
database: ""
data: {{ and (not $v.database.secretName) "/var/lib/kedid" }}
max-connection-age: {{ and $v.database.secretName $v.maxConnectionAge | toJson }}
shutdown-delay: {{ and $v.database.secretName (printf "%ds" (int $v.shutdownDelaySeconds)) }}
{{- end -}}

{{- define "kedid.args" -}}
{{- $flags := dict -}}
{{- if not .Values.database.secretName -}}
{{- /* A node that fails takes its page cache with it. */ -}}
{{- $_ := set $flags "sync-every-commit" true -}}
{{- end -}}
{{- range $name, $value := include "kedid.flags" . | fromYaml -}}
{{- if $value }}{{ $_ := set $flags $name $value }}{{ end -}}
{{- end -}}
{{- range $name, $value := .Values.flags }}{{ $_ := set $flags $name $value }}{{ end -}}
{{- range $name, $value := $flags -}}
{{- /* JSON writes a large number in full, and $$ keeps the kubelet from expanding a variable. */}}
- {{ printf "--%s=%s" $name (ternary $value (toJson $value) (kindIs "string" $value)) | replace "$" "$$" | toJson }}
{{- end -}}
{{- end -}}
