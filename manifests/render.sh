#!/usr/bin/env bash
# Prints the chart as one file for kubectl.
# Arguments go to `helm template`, such as --set image=IMAGE or -f manifests/values/aks.yaml.
set -euo pipefail
root=$(dirname "$0")/..
helm=$("$root/tests/control-plane.sh" --tool helm)

echo "# The whole installation of fixpoint. Rendered from manifests/chart by \`make manifests\`: edit the chart, not this file."
"$helm" template fixpoint "$root/manifests/chart" --namespace fixpoint-system \
  --set createNamespace=true "$@"
