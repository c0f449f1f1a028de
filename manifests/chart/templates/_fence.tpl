{{/* The condition cannot fail to evaluate, so failing closed never touches another user. */}}
{{- define "fixpoint.fencesOwnAccount" -}}
failurePolicy: Fail
matchConditions:
  - name: fixpoints-account
    expression: >-
      request.userInfo.?username.orValue('') == '{{ include "fixpoint.user" . }}'
{{- end }}

{{/*
CEL that says whether two maps are equal but for some keys. Takes a list: the two maps, then those
keys. It names no other key, so it also covers fields that a later Kubernetes adds.
*/}}
{{- define "fixpoint.equalExcept" -}}
{{- $sent := printf "dyn(%s)" (index . 0) }}
{{- $stored := printf "dyn(%s)" (index . 1) }}
{{- $isFree := printf "key in ['%s']" (slice . 2 | join "', '") -}}
{{ $stored }}.all(key, {{ $isFree }} || key in {{ $sent }}) &&
{{ $sent }}.all(key, {{ $isFree }} ||
key in {{ $stored }} && {{ $sent }}[key] == {{ $stored }}[key])
{{- end }}

{{/* Takes the policy's name. */}}
{{- define "fixpoint.fenceBinding" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ . }}
  labels:
    {{- include "fixpoint.labels" . | nindent 4 }}
spec:
  policyName: {{ . }}
  validationActions: [Deny]
{{- end }}
