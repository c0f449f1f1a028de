#!/usr/bin/env bash
# Writes a release's chart and install.yaml, both naming the image in this repository.
# usage: manifests/package.sh IMAGE_REPOSITORY DIRECTORY
set -euo pipefail
repository=${1:?the first argument is the repository of the image, with no tag}
directory=${2:?the second argument is the directory to write to}
root=$(dirname "$0")/..
helm=$("$root/tests/control-plane.sh" --tool helm)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -R "$root/manifests/chart" "$work/chart"
sed "s|\(fixpoint.dev/image-repository:\) .*|\1 $repository|" "$root/manifests/chart/Chart.yaml" \
  >"$work/chart/Chart.yaml"

mkdir -p "$directory"
"$helm" package "$work/chart" --destination "$directory"
sed "s|image: \"fixpoint:|image: \"$repository:|" "$root/manifests/install.yaml" \
  >"$directory/install.yaml"
