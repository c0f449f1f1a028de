# The defaults of chart 0.1.0, which `helm upgrade --reuse-values` carries over.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []
replicas: 2
resources:
  requests: {cpu: 100m, memory: 64Mi}
  limits: {memory: 256Mi}
priorityClassName: ""
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}
podAnnotations: {}
podLabels: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
listenAddress: 0.0.0.0
webhookPort: 8443
log:
  level: info
  format: json
createNamespace: false
excludedNamespaces: []
checkModeLabel: true
policies: {}
tls:
  source: self
  issuerRef: {}
  secretName: ""
  caBundle: ""
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
networkPolicy:
  enabled: false
  webhookFrom: []
  metricsFrom: []
  apiServerTo: []
  apiServerPorts: [443, 6443, 8443]
