{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "kedid.metadata" (list . "") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "kedid.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 7450}{{ if .Values.console.enabled }}, {port: 7451}{{ end }}]
      {{- with $policy.clients }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- with $policy.monitoring }}
    - ports: [{port: 7452}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53}
        {{- range $policy.egressPorts }}
        - {port: {{ int . }}}
        {{- end }}
    {{- with $policy.egress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
