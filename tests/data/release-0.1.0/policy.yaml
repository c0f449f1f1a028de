# Every field and option that a WritePolicy had in version 0.1.0.
apiVersion: fixpoint.dev/v1alpha1
kind: WritePolicy
metadata:
  name: released
spec:
  match:
    - {group: example.com, kind: Widget}
    - {group: example.com, kind: "*", namespaces: [team-a]}
  stamp: true
  rules:
    - {path: spec.hosts, treatAs: unordered, rewrite: true}
    - {path: status.ranks, treatAs: ordered}
    - {path: "spec.limits.*", treatAs: quantity, rewrite: false}
    - {path: spec.timeout, treatAs: duration}
    - {path: spec.config, treatAs: json}
    - {path: "spec.args[*]", treatAs: delimited, separator: ",", prefix: "--gates="}
    - {path: spec.nonce, treatAs: volatile, maxStaleness: never}
    - {path: spec.load, treatAs: volatile, tolerance: 5%, maxStaleness: 5m}
    - {path: spec.note, treatAs: volatile, mask: 'attempt \d+'}
    - {path: 'status.conditions[?(@.type=="Synced")].lastTransitionTime', treatAs: significant}
