# With an overlay network such as Calico's or Cilium's, the control plane of EKS cannot reach pods.
# The nodes' security group must let it reach webhookPort. The default VPC CNI needs none of this.
hostNetwork: true
# Other programs on a node often take 8443 and 8080, and the kubelet has 10250.
webhookPort: 10271
adminPort: 10272
