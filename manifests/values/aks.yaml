# AKS adds its own terms to every namespaceSelector, and the next server-side upgrade conflicts
# with them. This annotation turns that off. fixpoint leaves kube-system alone anyway.
webhookAnnotations:
  admissions.enforcer/disabled: "true"
