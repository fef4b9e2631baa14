{{- if and .Values.disruptionBudget.enabled (include "kedid.replicated" .) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "kedid.metadata" (list . "") | nindent 2 }}
spec:
  maxUnavailable: {{ toJson .Values.disruptionBudget.maxUnavailable }}
  # While the database is away no replica is ready, and that must not hold up the drain of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "kedid.selector" . | nindent 6 }}
{{- end }}
