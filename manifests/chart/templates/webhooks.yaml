apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # Configurations run in name order, and fixpoint must see what the others changed.
  name: zzz-fixpoint
  {{- include "fixpoint.configurationMetadata" . | nindent 2 }}
webhooks:
  {{- range list "audit" "nullify" "reject" }}
  {{- $mode := dict "root" $ "mode" . "verb" "mutate" "operations" (list "CREATE" "UPDATE") }}
  {{- include "fixpoint.entries" $mode | trim | nindent 2 }}
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: fixpoint
  {{- include "fixpoint.configurationMetadata" . | nindent 2 }}
webhooks:
  {{- $mode := dict "root" $ "mode" "reject" "verb" "validate" "operations" (list "UPDATE") }}
  {{- include "fixpoint.entries" $mode | trim | nindent 2 }}
  # Refuses an invalid WritePolicy. One that gets past it is skipped, and its status says why.
  - name: writepolicy.fixpoint.dev
    {{- include "fixpoint.call" (dict "root" $ "path" "/validate/policy") | nindent 4 }}
    rules:
      - scope: Cluster
        operations: [CREATE, UPDATE]
        apiGroups: [fixpoint.dev]
        apiVersions: [v1alpha1]
        resources: [writepolicies]
