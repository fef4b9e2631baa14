apiVersion: v1
kind: ConfigMap
metadata: {{- include "kedid.metadata" (list . "") | nindent 2 }}
data: {{- include "kedid.files" . | trim | nindent 2 }}
