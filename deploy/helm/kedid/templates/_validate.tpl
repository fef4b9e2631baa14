{{/* Refuses what the schema cannot, or could not explain. */}}
{{- define "kedid.validate" -}}
{{- $v := .Values -}}

{{- if not (and $v.image.repository $v.image.tag) -}}
{{- fail "set image.repository and image.tag: no image is published, so build the Dockerfile and push it to your own registry" -}}
{{- end -}}

{{- if and (include "kedid.replicated" .) (not $v.database.secretName) -}}
{{- fail "SQLite serves one replica: for more replicas or for autoscaling, set database.secretName to a Secret with a PostgreSQL URL" -}}
{{- end -}}
{{- if and $v.database.secretName $v.persistence.existingClaim -}}
{{- fail "set database.secretName or persistence.existingClaim, not both: runs are not carried from SQLite to PostgreSQL" -}}
{{- end -}}
{{- if and $v.autoscaling.enabled (gt (int $v.autoscaling.minReplicas) (int $v.autoscaling.maxReplicas)) -}}
{{- fail "autoscaling.minReplicas is above autoscaling.maxReplicas" -}}
{{- end -}}

{{- if $v.serviceAccounts.enabled -}}
{{- if not (or $v.serviceAccounts.adminTenant $v.serviceAccounts.grants) -}}
{{- fail "no service account could log in: set serviceAccounts.adminTenant or serviceAccounts.grants, or turn serviceAccounts.enabled off" -}}
{{- end -}}
{{- else if $v.serviceAccounts.grants -}}
{{- fail "serviceAccounts.grants needs serviceAccounts.enabled" -}}
{{- else if not (trim $v.config.credentials) -}}
{{- fail "nobody could log in: turn serviceAccounts.enabled on, or give keys or issuers in config.credentials" -}}
{{- end -}}

{{- if and (not $v.tls.enabled) (or $v.tls.secretName $v.tls.clientCASecretName) -}}
{{- fail "tls.secretName and tls.clientCASecretName need tls.enabled" -}}
{{- end -}}
{{- if ne (empty $v.webhook.url) (empty $v.webhook.secretName) -}}
{{- fail "set webhook.url and webhook.secretName together: every notice is signed" -}}
{{- end -}}

{{- range $name, $text := pick $v.config "rules" "quotas" -}}
{{- if and (kindIs "string" $text) (not (trim $text)) -}}
{{- fail (printf "config.%s is empty: to have none, leave it out or set it to null" $name) -}}
{{- end -}}
{{- end -}}

{{- $managed := include "kedid.flags" . | fromYaml -}}
{{- range $name, $_ := $v.flags -}}
{{- if hasKey $managed $name -}}
{{- fail (printf "flags.%s is managed by the chart: use the value for it in values.yaml" $name) -}}
{{- end -}}
{{- end -}}
{{- range $v.env -}}
{{- if and .value (regexMatch "^KEDI_DATABASE$|(_KEY|_TOKEN|_SECRET|PASSWORD)$" .name) -}}
{{- fail (printf "env gives %s in clear: put it in a Secret, and name that in envSecrets or database.secretName" .name) -}}
{{- end -}}
{{- end -}}
{{- end -}}
