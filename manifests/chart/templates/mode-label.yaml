{{- if .Values.checkModeLabel }}
# A mistyped mode label selects no webhook, so only the API server can point it out.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: fixpoint-mode-label
  labels:
    {{- include "fixpoint.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    # The selector keeps the expression from running on any other write.
    objectSelector:
      matchExpressions:
        - {key: fixpoint.dev/mode, operator: Exists}
        - {key: fixpoint.dev/mode, operator: NotIn, values: [audit, nullify, reject, "off"]}
    resourceRules:
      {{- $kinds := include "fixpoint.reviewedKinds" . | fromJsonArray }}
      {{- if .Values.reviewedKinds }}
        {{- $kinds = append $kinds (dict "group" "" "resources" (list "namespaces")) }}
      {{- end }}
      {{- range $kinds }}
      - operations: [CREATE, UPDATE]
        apiGroups: [{{ quote .group }}]
        apiVersions: ["*"]
        resources: {{ toJson .resources }}
      {{- end }}
  variables:
    - name: mode
      expression: object.metadata.?labels['fixpoint.dev/mode'].orValue('off')
  validations:
    - expression: >-
        variables.mode in ['audit', 'nullify', 'reject', 'off'] ||
        oldObject != null && variables.mode == oldObject.metadata.?labels['fixpoint.dev/mode'].orValue('off')
      messageExpression: >-
        'label fixpoint.dev/mode is "' + variables.mode + '"; valid values are audit, nullify, reject and off'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: fixpoint-mode-label-namespaces
  labels:
    {{- include "fixpoint.labels" . | nindent 4 }}
spec:
  policyName: fixpoint-mode-label
  validationActions: [Deny]
  matchResources:
    resourceRules:
      - {operations: ["*"], apiGroups: [""], apiVersions: ["*"], resources: [namespaces]}
---
# Other objects only get a warning: controllers copy labels, and a typo on a Service
# must not keep its EndpointSlices from being written.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: fixpoint-mode-label-objects
  labels:
    {{- include "fixpoint.labels" . | nindent 4 }}
spec:
  policyName: fixpoint-mode-label
  validationActions: [Warn]
  matchResources:
    excludeResourceRules:
      - {operations: ["*"], apiGroups: [""], apiVersions: ["*"], resources: [namespaces]}
{{- end }}
