{{/* The name of the Service, and the stem of all others. It leaves room for a suffix. */}}
{{- define "kedid.name" -}}
{{- ternary .Release.Name (printf "%s-kedid" .Release.Name) (contains "kedid" .Release.Name) | trunc 54 | trimSuffix "-" -}}
{{- end -}}

{{- define "kedid.selector" -}}
app.kubernetes.io/name: kedid
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "kedid.labels" -}}
{{ include "kedid.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* Takes the root and a suffix for the name. */}}
{{- define "kedid.metadata" -}}
{{- $ := first . -}}
name: {{ include "kedid.name" $ }}{{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels: {{- include "kedid.labels" $ | nindent 2 }}
{{- end -}}

{{- define "kedid.audience" -}}
{{- .Values.serviceAccounts.audience | default (printf "%s.%s" (include "kedid.name" .) .Release.Namespace) -}}
{{- end -}}

{{/* Not empty if there may be more than one replica. */}}
{{- define "kedid.replicated" -}}
{{- if or .Values.autoscaling.enabled (gt (int .Values.replicas) 1) }}true{{ end -}}
{{- end -}}
