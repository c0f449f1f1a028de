apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "fixpoint.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fixpoint
  labels:
    {{- include "fixpoint.labels" . | nindent 4 }}
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - nonResourceURLs: [/openapi/v3, /openapi/v3/*]
    verbs: [get]
  - apiGroups: [fixpoint.dev]
    resources: [writepolicies]
    verbs: [get, list, watch]
  - apiGroups: [fixpoint.dev]
    resources: [writepolicies/status]
    verbs: [patch]
  {{- range include "fixpoint.wokenKinds" . | fromJsonArray }}
  # To wake objects. The policy fixpoint-wake-fence keeps such a patch from changing any value.
  - apiGroups: [{{ quote .group }}]
    resources: {{ toJson .resources }}
    verbs: [patch]
  {{- end }}
  {{- if eq .Values.tls.source "self" }}
  # To keep caBundle current. The policy fixpoint-ca-bundle-fence allows no other change.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [zzz-fixpoint]
    verbs: [get, list, watch, patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [fixpoint]
    verbs: [get, list, watch, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fixpoint
  labels:
    {{- include "fixpoint.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fixpoint}
subjects:
  - {kind: ServiceAccount, name: fixpoint, namespace: {{ .Release.Namespace | quote }}}
