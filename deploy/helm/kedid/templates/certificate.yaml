{{- if and .Values.tls.enabled (not .Values.tls.secretName) }}
{{- $name := include "kedid.name" . }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace (printf "%s-tls" $name)).data }}
{{- if not $data }}
{{- /* Loopback is for kubectl port-forward. The authority's key is thrown away, so it signs nothing else. */}}
{{- $hosts := list "localhost" }}
{{- range list $name (printf "%s-replicas" $name) }}
{{- $host := printf "%s.%s" . $.Release.Namespace }}
{{- $hosts = concat $hosts (list . $host (printf "%s.svc" $host) (printf "%s.svc.cluster.local" $host)) }}
{{- end }}
{{- $ca := genCA (printf "%s CA" $name) 3650 }}
{{- $leaf := genSignedCert $name (list "127.0.0.1" "::1") $hosts 3650 $ca }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata: {{- include "kedid.metadata" (list . "-tls") | nindent 2 }}
type: kubernetes.io/tls
data: {{- toYaml $data | nindent 2 }}
---
# What clients trust, where reading it does not take the right to read the key.
apiVersion: v1
kind: ConfigMap
metadata: {{- include "kedid.metadata" (list . "-ca") | nindent 2 }}
data:
  ca.crt: {{ get $data "ca.crt" | b64dec | toJson }}
{{- end }}
