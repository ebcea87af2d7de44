# shellcheck shell=bash
# Sourced by the entry points (tools/demo, tools/test, bench/run...). Each function installs or
# builds only what is missing and says so first. Nothing here writes to standard output.
#
#   source "$(dirname "$0")/bootstrap.sh"
#   need_lab; build_walpost; run_python -m some_module "$@"

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/walpost

say() { printf '==> %s\n' "$*" >&2; }

# need_packages PACKAGE...: installs those of these Debian packages that are missing.
need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "This is not Debian, so assuming that the equivalents of these are installed: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  say "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
  "${as_root[@]}" apt-get -qq update >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 \
    install -y --no-install-recommends "${missing[@]}" >&2
}

# Puts the pinned Python tools on PATH, and the lab package on PYTHONPATH.
need_python() {
  need_packages python3 python3-venv
  local key venv
  key=$({ /usr/bin/python3 -V && cat "$root/tools/requirements.txt"; } | sha256sum | cut -c1-12)
  venv=$cache/venv-$key
  mkdir -p "$cache"
  (
    flock 9
    [[ -e $venv/.complete ]] && exit
    say "Installing Python packages into $venv"
    /usr/bin/python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --requirement "$root/tools/requirements.txt"
    touch "$venv/.complete"
  ) 9>"$venv.lock" >&2
  export PATH=$venv/bin:$PATH PYTHONPATH=$root/tools
}

# What the lab's servers run on. The lab itself fetches Kafka and Debezium when first asked.
need_lab() {
  local packages=(ca-certificates tzdata openssl)
  compgen -G '/usr/lib/postgresql/*/bin/postgres' >/dev/null || packages+=(postgresql)
  command -v java >/dev/null || packages+=(default-jre-headless)
  command -v mvn >/dev/null || packages+=(maven)
  need_packages "${packages[@]}"
  need_python
}

need_compiler() {
  need_packages g++ cmake make ninja-build pkg-config libpq-dev librdkafka-dev rapidjson-dev \
    libabsl-dev libgtest-dev libgmock-dev libbenchmark-dev libcli11-dev libpcre2-dev \
    libyaml-cpp-dev libspdlog-dev libssl-dev libcpp-httplib-dev prometheus-cpp-dev zlib1g-dev \
    libbrotli-dev libcurl4-openssl-dev libkrb5-dev
}

# configure DIRECTORY [CMAKE_OPTION...]: a folder that is already configured keeps its generator.
configure() {
  local directory=$root/$1
  shift
  need_compiler
  CMAKE_GENERATOR=Ninja cmake -S "$root" -B "$directory" --log-level=WARNING \
    -DCMAKE_UNITY_BUILD=ON "$@" >/dev/null
}

# build DIRECTORY TARGET...
build() {
  local directory=$1
  shift
  say "Building $* in $directory/"
  cmake --build "$root/$directory" --parallel "$(nproc)" --target "$@" >&2
}

# Builds the optimised build/walpost, unless WALPOST names a binary to use instead.
build_walpost() {
  [[ -z ${WALPOST:-} ]] || return 0
  configure build
  build build walpost
}

# need_lab_and_walpost ARGUMENT...: for a Python tool, whose help needs neither.
need_lab_and_walpost() {
  if [[ " $* " == *" --help "* || " $* " == *" -h "* ]]; then
    need_python
  else
    need_lab
    build_walpost
  fi
}

# run_python ARGUMENT...: becomes Python, so that signals reach it. Call need_lab first.
run_python() { exec python "$@"; }
