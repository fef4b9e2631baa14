# It is given no rights. Every service account may read the keys that sign the cluster's tokens.
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "kedid.metadata" (list . "") | nindent 2 }}
  {{- with .Values.serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
{{- if and .Values.serviceAccounts.enabled .Values.serviceAccounts.adminTenant }}
---
# Whoever may create a token for it is an admin in kedid.
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "kedid.metadata" (list . "-admin") | nindent 2 }}
automountServiceAccountToken: false
{{- end }}
