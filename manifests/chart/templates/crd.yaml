{{- /*
This is a template, because Helm never upgrades a file in crds/. It outlives the release, because
deleting it deletes every WritePolicy. Without their `significant` rules, a reinstalled fixpoint
would hold real changes.
*/ -}}
{{- $keep := "\nmetadata:\n  annotations: {helm.sh/resource-policy: keep}\n" -}}
{{ .Files.Get "files/writepolicy-crd.yaml" | replace "\nmetadata:\n" $keep }}
