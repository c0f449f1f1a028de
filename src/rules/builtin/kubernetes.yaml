# The catalog for Kubernetes' own kinds and conventions. A later entry beats an earlier one.

- name: meaningful-order
  reason: In a list of this name the first item is the primary or the newest, or the items run in turn, whatever its list type.
  match: [{group: "*", kind: "*"}]
  anyCase: true
  rules:
    - {path: status..addresses, treatAs: ordered}
    - {path: status..ips, treatAs: ordered}
    - {path: status..ipAddresses, treatAs: ordered}
    - {path: status..podIPs, treatAs: ordered}
    - {path: status..hostIPs, treatAs: ordered}
    - {path: status..clusterIPs, treatAs: ordered}
    - {path: status..podCIDRs, treatAs: ordered}
    - {path: status..ingress, treatAs: ordered}
    - {path: status..subnets, treatAs: ordered}
    - {path: status..history, treatAs: ordered}
    - {path: status..versionHistory, treatAs: ordered}
    - {path: status..upgradeHistory, treatAs: ordered}
    - {path: status..revisionHistory, treatAs: ordered}
    - {path: status..stateHistory, treatAs: ordered}
    - {path: status..recentRuns, treatAs: ordered}
    - {path: status..phases, treatAs: ordered}
    - {path: status..revisions, treatAs: ordered}
    - {path: status..nameservers, treatAs: ordered}
    - {path: status..dnsServers, treatAs: ordered}
    - {path: status..searches, treatAs: ordered}
    - {path: status..args, treatAs: ordered}
    - {path: status..command, treatAs: ordered}
    - {path: status..env, treatAs: ordered}
    - {path: status..initContainers, treatAs: ordered}
    - {path: status..steps, treatAs: ordered}
    - {path: status..stages, treatAs: ordered}
    - {path: status..queue, treatAs: ordered}
    - {path: status..order, treatAs: ordered}
    - {path: status..ranking, treatAs: ordered}
    - {path: status..priorities, treatAs: ordered}
    - {path: status..chain, treatAs: ordered}

- name: times-that-drive-behaviour
  reason: Controllers read these back to schedule work or to acknowledge a request.
  match: [{group: "*", kind: "*"}]
  anyCase: true
  rules:
    - {path: status..lastScheduleTime, treatAs: significant}
    - {path: status..lastHandledReconcileAt, treatAs: significant}
    - {path: status..reconciledAt, treatAs: significant}
    - {path: status..refreshTime, treatAs: significant}
    - {path: status..lastActiveTime, treatAs: significant}

- name: hpa-current-metrics
  reason: >-
    Measured load never stands still. The autoscaler decides from fresh metrics and not from these, and each decision
    changes desiredReplicas, which is significant.
  match: [{group: autoscaling, kind: HorizontalPodAutoscaler}]
  rules:
    - {path: "status.currentMetrics[*].*.current.value", treatAs: quantity}
    - {path: "status.currentMetrics[*].*.current.averageValue", treatAs: quantity}
    - {path: "status.currentMetrics[*].*.current.*", treatAs: volatile, tolerance: 5%, maxStaleness: 5m}
    - {path: status.currentCPUUtilizationPercentage, treatAs: volatile, tolerance: 5%, maxStaleness: 5m}

- name: deployment-progress
  reason: The Deployment controller measures the progress deadline from this time, and moves it only on progress.
  match: [{group: apps, kind: Deployment}]
  rules:
    - {path: 'status.conditions[?(@.type=="Progressing")].lastUpdateTime', treatAs: significant}

- name: replicaset-stamp
  reason: >-
    The Deployment controller copies its annotations to its ReplicaSets and back on a rollback. If the copy were changed,
    it would keep correcting it and lose count of revisions.
  match: [{group: apps, kind: ReplicaSet}]
  stampHazard: isOwnersCopy

- name: deployment-revision
  reason: >-
    An update built from scratch leaves this out, and the Deployment controller puts it back.
    Each round raises the generation, and wakes the writer again.
  match: [{group: apps, kind: Deployment}]
  rules:
    - {path: 'metadata.annotations["deployment.kubernetes.io/revision"]', treatAs: sticky, always: true}

- name: deployment-status-labels
  reason: The API server discards the labels of a status write, but only after mutating admission.
  match: [{group: apps, kind: Deployment}]
  statusWriteDiscards: [labels]

- name: pod-status-owners
  reason: The API server discards the owners of a status write, but only after mutating admission.
  match: [{group: "", kind: Pod}]
  statusWriteDiscards: [ownerReferences]

- name: status-without-metadata
  reason: The API server discards the metadata of a status write, but only after mutating admission.
  match:
    - {group: admissionregistration.k8s.io, kind: ValidatingAdmissionPolicy}
    - {group: apiregistration.k8s.io, kind: APIService}
    - {group: flowcontrol.apiserver.k8s.io, kind: FlowSchema}
    - {group: flowcontrol.apiserver.k8s.io, kind: PriorityLevelConfiguration}
    - {group: networking.k8s.io, kind: ServiceCIDR}
    - {group: resource.k8s.io, kind: ResourceClaim}
    - {group: storage.k8s.io, kind: VolumeAttachment}
  statusWriteDiscards: [annotations, finalizers, labels, ownerReferences]

- name: rbac-escalation
  reason: >-
    The API server lets a writer change owners and finalizers without holding the rights that the
    object grants, but only if nothing else changes. The garbage collector depends on that.
  match: [{group: rbac.authorization.k8s.io, kind: "*"}]
  stampHazard: escalation

- name: daemonset-template-generation
  reason: The API server sets this after mutating admission, whatever was sent. In the stamp it would always be one behind.
  match: [{group: apps, kind: DaemonSet}]
  rules:
    - {path: 'metadata.annotations["deprecated.daemonset.template.generation"]', treatAs: volatile, maxStaleness: never}

- name: service-allocations
  reason: The API server keeps what it allocated to a Service when an update leaves it out, but only after mutating admission.
  match: [{group: "", kind: Service}]
  serverFills:
    - spec.clusterIP
    - spec.clusterIPs
    - spec.ipFamilies
    - spec.ipFamilyPolicy
    - spec.healthCheckNodePort
    # These filters choose spec. On other Services, leaving a node port out releases it.
    - '[?(@.type=="NodePort")].ports[*].nodePort'
    - '[?(@.allocateLoadBalancerNodePorts==true)].ports[*].nodePort'
