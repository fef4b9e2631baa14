{{- include "kedid.validate" . }}
{{- $v := .Values }}
{{- $name := include "kedid.name" . -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "kedid.metadata" (list . "") | nindent 2 }}
spec:
  {{- if not $v.autoscaling.enabled }}
  replicas: {{ int $v.replicas }}
  {{- end }}
  strategy:
    {{- if $v.database.secretName }}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- else }}
    # One process at a time may open SQLite's folder.
    type: Recreate
    {{- end }}
  selector:
    matchLabels: {{- include "kedid.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "kedid.labels" . | fromYaml) $v.podLabels | toYaml | nindent 8 }}
      annotations: {{- merge (dict "checksum/config" (include "kedid.files" . | sha256sum)) $v.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: false
      # A Service named kedi-something would set KEDI_ variables.
      enableServiceLinks: false
      # So that the pod's own first process reaps the orphans of workers and MCP servers.
      shareProcessNamespace: true
      terminationGracePeriodSeconds: {{ add $v.shutdownDelaySeconds $v.drainSeconds 10 }}
      securityContext: {{- merge (deepCopy $v.podSecurityContext) (dict "runAsNonRoot" true "fsGroupChangePolicy" "OnRootMismatch" "seccompProfile" (dict "type" "RuntimeDefault")) | toYaml | nindent 8 }}
      {{- with $v.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: kedid
          image: {{ printf "%s:%s" $v.image.repository (toString $v.image.tag) | quote }}
          imagePullPolicy: {{ $v.image.pullPolicy }}
          args: {{- include "kedid.args" . | trim | nindent 12 }}
          {{- if or $v.database.secretName $v.env }}
          env:
            {{- with $v.database.secretName }}
            - name: KEDI_DATABASE
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: {{ quote $v.database.key }}}
            {{- end }}
            {{- with $v.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          {{- with $v.envSecrets }}
          envFrom:
            {{- range . }}
            - secretRef: {name: {{ quote . }}}
            {{- end }}
          {{- end }}
          ports:
            - {name: api, containerPort: 7450}
            {{- if $v.console.enabled }}
            - {name: console, containerPort: 7451}
            {{- end }}
            - {name: metrics, containerPort: 7452}
          # A start may wait for another replica's migration.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 3
          resources: {{- toYaml $v.resources | nindent 12 }}
          # The Python sandbox only gives rights up, so it needs none.
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/kedid, readOnly: true}
            - {name: identity, mountPath: /run/kedid, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if not $v.database.secretName }}
            - {name: data, mountPath: /var/lib/kedid}
            {{- end }}
            {{- range $i, $secret := $v.fileSecrets }}
            - {name: secret-{{ $i }}, mountPath: {{ printf "/run/secrets/%s" $secret | quote }}, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
        - name: identity
          projected:
            defaultMode: 0440
            sources:
              {{- if $v.serviceAccounts.enabled }}
              - serviceAccountToken: {path: cluster/token}
              - configMap:
                  name: kube-root-ca.crt
                  items: [{key: ca.crt, path: cluster/ca.crt}]
              {{- end }}
              {{- if $v.tls.enabled }}
              - secret:
                  name: {{ $v.tls.secretName | default (printf "%s-tls" $name) | quote }}
                  items: [{key: tls.crt, path: tls/tls.crt}, {key: tls.key, path: tls/tls.key}]
              {{- end }}
              {{- with $v.tls.clientCASecretName }}
              - secret:
                  name: {{ quote . }}
                  items: [{key: ca.crt, path: client-ca/ca.crt}]
              {{- end }}
              {{- with $v.webhook.secretName }}
              - secret:
                  name: {{ quote . }}
                  items: [{key: {{ quote $v.webhook.key }}, path: webhook/secret}]
              {{- end }}
        - name: tmp
          emptyDir: {}
        {{- if not $v.database.secretName }}
        - name: data
          persistentVolumeClaim: {claimName: {{ $v.persistence.existingClaim | default $name | quote }}}
        {{- end }}
        {{- range $i, $secret := $v.fileSecrets }}
        - name: secret-{{ $i }}
          secret: {secretName: {{ quote $secret }}, defaultMode: 0440}
        {{- end }}
      {{- if include "kedid.replicated" . }}
      topologySpreadConstraints:
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "kedid.selector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      {{- range list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if get $v . }}
      {{- pick $v . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
