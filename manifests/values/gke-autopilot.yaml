# GKE Autopilot refuses webhooks and admission policies whose rules could match Nodes,
# PersistentVolumes, CertificateSigningRequests or TokenReviews, as a wildcard does.
# Add the kinds of your own controllers to this list.
reviewedKinds:
  - {group: "", resources: [configmaps, services]}
  - {group: apps, resources: [daemonsets, deployments, statefulsets]}
  - {group: autoscaling, resources: [horizontalpodautoscalers]}
  - {group: networking.k8s.io, resources: [ingresses]}

# A private cluster's firewall lets the control plane reach only ports 443 and 10250.
webhookPort: 10250
