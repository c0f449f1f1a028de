{{- /*
RBAC grants whole objects, and fixpoint needs far less. These policies hold its account to that.

The API server converts both revisions of an object for each policy whose rules match a write,
whoever writes. So each right has one policy with one binding, its rules match no more than the
right does, and other users' writes leave at the first condition.
*/ -}}
{{- with include "fixpoint.wokenKinds" . | fromJsonArray }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: fixpoint-wake-fence
  labels:
    {{- include "fixpoint.labels" $ | nindent 4 }}
spec:
  {{- include "fixpoint.fencesOwnAccount" $ | nindent 2 }}
  matchConstraints:
    resourceRules:
      {{- range . }}
      - operations: [UPDATE]
        apiGroups: [{{ quote .group }}]
        apiVersions: ["*"]
        resources: {{ toJson .resources }}
      {{- end }}
    # fixpoint writes this status itself.
    excludeResourceRules:
      - operations: [UPDATE]
        apiGroups: [fixpoint.dev]
        apiVersions: ["*"]
        resources: [writepolicies/status]
  validations:
    # A status write to a built-in kind also stores labels, annotations, finalizers and owners.
    - expression: >-
        {{- include "fixpoint.equalExcept" (list "object" "oldObject" "metadata") | nindent 8 }} &&
        {{- $metadata := list "object.metadata" "oldObject.metadata" "managedFields" }}
        {{- include "fixpoint.equalExcept" $metadata | nindent 8 }}
      message: fixpoint's account may change only metadata.managedFields
      reason: Forbidden
---
{{ include "fixpoint.fenceBinding" "fixpoint-wake-fence" }}
{{- end }}
{{- if eq .Values.tls.source "self" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: fixpoint-ca-bundle-fence
  labels:
    {{- include "fixpoint.labels" . | nindent 4 }}
spec:
  {{- include "fixpoint.fencesOwnAccount" . | nindent 2 }}
  matchConstraints:
    resourceRules:
      - operations: [UPDATE]
        apiGroups: [admissionregistration.k8s.io]
        apiVersions: ["*"]
        resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  validations:
    # The API server raises the generation before it validates. Entries have unique names.
    - expression: >-
        {{- $metadata := list "object.metadata" "oldObject.metadata" "managedFields" "generation" }}
        {{- include "fixpoint.equalExcept" $metadata | nindent 8 }} &&
        object.?webhooks.orValue([]).map(entry, entry.name) ==
        oldObject.?webhooks.orValue([]).map(entry, entry.name) &&
        object.?webhooks.orValue([]).all(sent, oldObject.webhooks.exists(stored,
        sent.name == stored.name &&
        {{- include "fixpoint.equalExcept" (list "sent" "stored" "clientConfig") | nindent 8 }} &&
        {{- $clientConfig := list "sent.clientConfig" "stored.clientConfig" "caBundle" }}
        {{- include "fixpoint.equalExcept" $clientConfig | nindent 8 }}))
      message: fixpoint's account may change only caBundle
      reason: Forbidden
---
{{ include "fixpoint.fenceBinding" "fixpoint-ca-bundle-fence" }}
{{- end }}
