#!/usr/bin/env bash
# Prints the path of a Python that has kopf, after installing it from PyPI if need be.
# It keeps the virtual environment where control-plane.sh keeps its programs.
set -euo pipefail

readonly CACHE=${FIXPOINT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/fixpoint}
requirements=$(dirname "$0")/requirements.txt
environment=$CACHE/kopf-$(cksum <"$requirements" | cut -d ' ' -f 1)

say() { echo "kopf/fetch.sh: $*" >&2; }
die() { say "$@"; exit 1; }

# The marker is written last, so an interrupted installation starts over.
is_installed() { [[ -e $environment/installed && -x $environment/bin/python ]]; }

if ! is_installed && command -v flock >/dev/null; then
  mkdir -p "$CACHE"
  exec 9>"$CACHE/kopf.lock"
  flock 9
fi
if ! is_installed; then
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    die "kopf needs python3 on PATH, in version 3.11 or later"
  say "installing kopf into $environment"
  python3 -m venv --clear "$environment" >&2 ||
    die "python3 could not make a virtual environment; on Debian, install python3-venv"
  "$environment/bin/python" -m pip install --quiet --disable-pip-version-check \
    --requirement "$requirements" >&2 || die "pip could not install $requirements"
  touch "$environment/installed"
fi
echo "$environment/bin/python"
