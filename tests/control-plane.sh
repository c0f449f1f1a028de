#!/usr/bin/env bash
# Finds or fetches the programs that tests, demo and lint run. Only the answer goes to stdout.
set -euo pipefail

readonly DEFAULT_KUBERNETES=1.34.3
readonly HELM=4.2.0
readonly PROMETHEUS=2.53.4
readonly ACTIONLINT=1.7.12
readonly CARGO_DENY=0.19.0
# conda-forge has no newer etcd; upstream's 3.4 builds refuse to start on arm64.
readonly ETCD_CONDA=3.4.16 ETCD_DOWNLOAD=3.5.21

readonly CACHE=${FIXPOINT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/fixpoint}

usage() {
  cat <<USAGE
usage: $0 [KUBERNETES_VERSION]
         prints a directory that holds etcd, kube-apiserver, kube-controller-manager and kubectl
         (default: $DEFAULT_KUBERNETES)
       $0 --tool helm|promtool|actionlint|cargo-deny
         prints the path of that tool

Sources, in order: KUBEBUILDER_ASSETS; conda-forge through micromamba, mamba or conda;
the projects' release downloads, checked against their published SHA-256 sums.
conda-forge has no promtool: it comes from PATH, else APT (unpacked, not installed), else its download.
Without conda, cargo compiles cargo-deny.

  FIXPOINT_CACHE           where programs are kept (now: $CACHE)
  FIXPOINT_FETCH           conda or download, to choose the source
  FIXPOINT_KUBERNETES_URL, FIXPOINT_ETCD_URL, FIXPOINT_HELM_URL, FIXPOINT_PROMETHEUS_URL,
  FIXPOINT_ACTIONLINT_URL  mirrors of the release downloads
USAGE
}

say() { echo "control-plane.sh: $*" >&2; }
die() { say "$@"; exit 1; }

conda_client() { command -v micromamba || command -v mamba || command -v conda; }

# from_conda PACKAGE VERSION DIR
from_conda() {
  local client specs
  client=$(conda_client) || die "FIXPOINT_FETCH=conda needs micromamba, mamba or conda on PATH"
  case $1 in
    kubernetes) specs=("kubernetes-server=$2" "kubernetes-client=$2") ;;
    helm) specs=("kubernetes-helm=$2") ;;
    *) specs=("$1=$2") ;;
  esac
  "$client" create --yes --quiet --prefix "$3" --override-channels --channel conda-forge "${specs[@]}" >&2 ||
    die "$client could not install ${specs[*]}; set FIXPOINT_FETCH=download to use the release downloads"
}

# from_apt PACKAGE VERSION DIR unpacks the distribution's promtool.
# It needs no root and starts no service.
from_apt() (
  mkdir -p "$3/bin" "$3/apt/partial"
  cd "$3/apt"
  apt=(apt-get -qq -o "Dir::State::Lists=$PWD" -o "Dir::Cache=$PWD" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update >&2 || say "some of APT's sources did not answer"
  # Older releases ship it inside the prometheus package.
  "${apt[@]}" download promtool >/dev/null 2>&1 || "${apt[@]}" download prometheus >&2 ||
    die "APT has no promtool; put one on PATH, or set FIXPOINT_FETCH=download"
  dpkg-deb --fsys-tarfile ./*.deb | tar -x -C "$3/bin" --strip-components=3 ./usr/bin/promtool
  rm -rf "$3/apt"
)

# from_cargo PACKAGE VERSION DIR
from_cargo() {
  cargo install --locked --root "$3" --version "$2" "$1" >&2
}

# download URL CHECKSUM_URL DIR. The checksum file holds one bare sum, or lines of "sum  name".
download() {
  local name=${1##*/} sums expected actual
  local curl=(curl --fail --silent --show-error --location --retry 2 --connect-timeout 20)
  sums=$("${curl[@]}" "$2") || die "could not download $2"
  expected=$(awk -v name="$name" 'NF == 1 || $2 == name { print $1; exit }' <<<"$sums")
  [[ $expected ]] || die "$2 has no checksum for $name"
  "${curl[@]}" --output "$3/$name" "$1" || die "could not download $1"
  actual=$(if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$3/$name")
  [[ ${actual%% *} == "$expected" ]] || die "checksum mismatch for $1: expected $expected, got ${actual%% *}"
}

# download_archive URL CHECKSUM_URL DIR, for an archive with its programs in one top directory.
download_archive() {
  download "$@"
  tar -xzf "$3/${1##*/}" -C "$3" --strip-components=1 --no-same-owner
  rm "$3/${1##*/}"
}

# from_download PACKAGE VERSION DIR PROGRAM...
from_download() {
  local package=$1 version=$2 bin=$3/bin os arch url program
  shift 3
  os=$(uname -s | tr '[:upper:]' '[:lower:]')
  arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
  [[ $os == linux || ($package != kubernetes && $package != etcd) ]] ||
    die "the control plane's release downloads are for Linux only; install micromamba or set KUBEBUILDER_ASSETS"
  mkdir -p "$bin"
  case $package in
    kubernetes)
      url=${FIXPOINT_KUBERNETES_URL:-https://dl.k8s.io/release}/v$version/bin/$os/$arch
      for program; do
        download "$url/$program" "$url/$program.sha256" "$bin"
        chmod +x "$bin/$program"
      done ;;
    etcd)
      url=${FIXPOINT_ETCD_URL:-https://github.com/etcd-io/etcd/releases/download}/v$version
      download_archive "$url/etcd-v$version-$os-$arch.tar.gz" "$url/SHA256SUMS" "$bin" ;;
    helm)
      url=${FIXPOINT_HELM_URL:-https://get.helm.sh}/helm-v$version-$os-$arch.tar.gz
      download_archive "$url" "$url.sha256sum" "$bin" ;;
    prometheus)
      url=${FIXPOINT_PROMETHEUS_URL:-https://github.com/prometheus/prometheus/releases/download}/v$version
      download_archive "$url/prometheus-$version.$os-$arch.tar.gz" "$url/sha256sums.txt" "$bin" ;;
    actionlint)
      url=${FIXPOINT_ACTIONLINT_URL:-https://github.com/rhysd/actionlint/releases/download}
      url=$url/v$version/actionlint_$version
      download "${url}_${os}_$arch.tar.gz" "${url}_checksums.txt" "$bin"
      tar -xzf "$bin"/*.tar.gz -C "$bin" --no-same-owner actionlint ;;
  esac
}

# holds DIR PROGRAM...
holds() {
  local dir=$1 program
  shift
  for program; do [[ -x $dir/$program ]] || return 1; done
}

# link TARGET NAME. A rename, so that a concurrent reader never finds the name missing.
link() {
  [[ $(readlink "$2" || true) != "$1" ]] || return 0
  ln -s "$1" "$2.$$"
  mv -f "$2.$$" "$2"
}

# fetch PACKAGE VERSION PROGRAM... leaves the programs in $CACHE/PACKAGE-VERSION.
# Each attempt has a directory of its own and is linked in only when whole, so an interrupted
# or concurrent one does no harm. The lock only saves fetching twice.
fetch() (
  package=$1 release=$2 dir=$CACHE/$1-$2
  shift 2
  holds "$dir" "$@" && exit
  mkdir -p "$dir"
  if command -v flock >/dev/null; then
    exec 9>"$CACHE/lock"
    flock 9
    holds "$dir" "$@" && exit
  fi
  say "fetching $package $release ($SOURCE) into $CACHE"
  attempt=$(mktemp -d "$dir/files.XXXXXX")
  trap 'rm -rf "$attempt"' EXIT
  "from_$SOURCE" "$package" "$release" "$attempt/root" "$@"
  holds "$attempt/root/bin" "$@" || die "$package $release lacks one of: $*"
  trap - EXIT
  for program; do link "$attempt/root/bin/$program" "$dir/$program"; done
)

# The programs in KUBEBUILDER_ASSETS stand in for the default version, whichever they are, and for
# their own minor version. Sets `assets` and `version` if they do.
consider_assets() {
  local dir=${KUBEBUILDER_ASSETS:-} theirs
  [[ $dir ]] || return 0
  holds "$dir" etcd kube-apiserver kubectl ||
    die "KUBEBUILDER_ASSETS ($dir) must hold etcd, kube-apiserver and kubectl; correct it or unset it"
  theirs=$("$dir/kube-apiserver" --version | sed -E 's/^Kubernetes v([0-9]+\.[0-9]+\.[0-9]+).*/\1/')
  if [[ ${theirs%.*} != "${version%.*}" ]]; then
    [[ $version == "$DEFAULT_KUBERNETES" ]] || return 0
    version=$theirs
  fi
  assets=$(cd "$dir" && pwd)
}

control_plane() {
  local version=$1 assets='' etcd=$ETCD_DOWNLOAD dir program
  local kubernetes=(kube-apiserver kube-controller-manager kubectl)
  [[ $version =~ ^[0-9]+\.[0-9]+\.[0-9]+$ ]] || die "'$version' is not a Kubernetes version such as $DEFAULT_KUBERNETES; see --help"
  consider_assets
  if [[ -z $assets ]]; then
    [[ $SOURCE == download ]] || etcd=$ETCD_CONDA
    dir=$CACHE/kubernetes-$version
    fetch kubernetes "$version" "${kubernetes[@]}"
    fetch etcd "$etcd" etcd
    link "$CACHE/etcd-$etcd/etcd" "$dir/etcd"
  elif holds "$assets" kube-controller-manager; then
    dir=$assets
  else
    # envtest ships no controller manager. Few tests need one, so the rest may run without it.
    dir=$CACHE/assets-$(cksum <<<"$assets" | cut -d ' ' -f 1)
    mkdir -p "$dir"
    for program in etcd kube-apiserver kubectl; do link "$assets/$program" "$dir/$program"; done
    # Run as a job, because `set -e` has no effect inside a command that an `if` tests.
    fetch kubernetes "$version" kube-controller-manager &
    if wait $!; then
      link "$CACHE/kubernetes-$version/kube-controller-manager" "$dir/kube-controller-manager"
    else
      say "KUBEBUILDER_ASSETS has no kube-controller-manager and none could be fetched: tests that need it will fail"
    fi
  fi
  echo "$dir"
}

find_promtool() {
  local version=$PROMETHEUS
  SOURCE=download
  if [[ ${FIXPOINT_FETCH:-} != download ]]; then
    command -v promtool && return
    if command -v apt-get >/dev/null; then SOURCE=apt version=packaged; fi
  fi
  fetch prometheus "$version" promtool
  echo "$CACHE/prometheus-$version/promtool"
}

SOURCE=${FIXPOINT_FETCH:-$(if conda_client >/dev/null; then echo conda; else echo download; fi)}
[[ $SOURCE == conda || $SOURCE == download ]] || die "FIXPOINT_FETCH must be conda or download, not '$SOURCE'"
[[ $CACHE == /* ]] || die "FIXPOINT_CACHE must be an absolute path, not '$CACHE'"

case $* in
  '--tool helm') fetch helm $HELM helm; echo "$CACHE/helm-$HELM/helm" ;;
  '--tool actionlint')
    fetch actionlint $ACTIONLINT actionlint
    echo "$CACHE/actionlint-$ACTIONLINT/actionlint" ;;
  '--tool cargo-deny')
    [[ $SOURCE == conda ]] || SOURCE=cargo
    fetch cargo-deny $CARGO_DENY cargo-deny
    echo "$CACHE/cargo-deny-$CARGO_DENY/cargo-deny" ;;
  '--tool promtool') find_promtool ;;
  -h | --help) usage ;;
  -* | *' '*) usage >&2; exit 2 ;;
  *) version=${1:-$DEFAULT_KUBERNETES}; control_plane "${version#v}" ;;
esac
