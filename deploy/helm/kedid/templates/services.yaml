apiVersion: v1
kind: Service
metadata: {{- include "kedid.metadata" (list . "") | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "kedid.selector" . | nindent 4 }}
  ports:
    - {name: api, port: 7450, targetPort: api, appProtocol: {{ ternary "tls" "grpc" .Values.tls.enabled }}}
    {{- if .Values.console.enabled }}
    - {name: console, port: 7451, targetPort: console, appProtocol: {{ ternary "https" "http" .Values.tls.enabled }}}
    {{- end }}
---
# One address for each ready replica, for clients that spread their calls and for Prometheus.
apiVersion: v1
kind: Service
metadata: {{- include "kedid.metadata" (list . "-replicas") | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "kedid.selector" . | nindent 4 }}
  ports:
    - {name: api, port: 7450, targetPort: api, appProtocol: {{ ternary "tls" "grpc" .Values.tls.enabled }}}
    - {name: metrics, port: 7452, targetPort: metrics, appProtocol: http}
