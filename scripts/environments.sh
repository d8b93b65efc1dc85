# shellcheck shell=bash
# Installs the conda-forge environments of environments/ into .deps/. The caller sets $root.

deps="${root:?}/.deps"
micromamba_url=https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0/micromamba-linux-64
micromamba_sha256=366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3

# fail CAUSE FIX
fail() {
  printf 'error: %s\n  fix: %s\n' "$1" "$2" >&2
  exit 1
}

# Runs a command while no other ./run of this checkout installs or builds.
exclusively() {
  mkdir -p "$deps"
  (
    if command -v flock >/dev/null && ! flock -w 10 9; then
      echo "Waiting for another ./run of this checkout to finish building" >&2
      flock 9
    fi
    "$@" 9>&-
  ) 9>"$deps/.lock"
}

# download_program URL SHA256 DESTINATION
download_program() {
  local partial="$3.partial" advice="put micromamba, mamba or conda on PATH, or check the network and try again"
  if command -v curl >/dev/null; then
    curl --fail --silent --show-error --location --connect-timeout 30 --output "$partial" "$1"
  else
    wget --quiet --timeout=30 --tries=2 --output-document="$partial" "$1"
  fi || {
    rm -f "$partial"
    fail "could not download $1 with curl or wget" "$advice"
  }
  if [[ $(sha256sum <"$partial") != "$2  -" ]]; then
    rm -f "$partial"
    fail "$1 does not have the SHA-256 $2" "$advice"
  fi
  chmod +x "$partial"
  mv "$partial" "$3"
}

# Prints the path of a conda client: the user's own, or else a pinned micromamba.
conda_client() {
  type -P micromamba || type -P mamba || type -P conda || {
    [[ -x $deps/micromamba ]] || download_program "$micromamba_url" "$micromamba_sha256" "$deps/micromamba"
    echo "$deps/micromamba"
  }
}

# install_packages NAME SPEC...  A spec is for conda, or else starts with "pip:".
install_packages() {
  local client spec conda=() pip=()
  for spec in "${@:2}"; do
    if [[ $spec == pip:* ]]; then pip+=("${spec#pip:}"); else conda+=("$spec"); fi
  done
  client=$(conda_client) || exit
  if [[ $client == "$deps/micromamba" ]]; then export MAMBA_ROOT_PREFIX="$deps/mamba"; fi
  rm -rf "${deps:?}/$1"
  "$client" create --yes --quiet --prefix "$deps/$1" --override-channels --channel conda-forge "${conda[@]}" >&2 ||
    return
  if ((${#pip[@]} > 0)); then "$deps/$1/bin/python" -I -m pip install --quiet --root-user-action=ignore "${pip[@]}" >&2; fi
}

install_unpinned() {
  local specs
  mapfile -t specs < <(sed -n 's/ #.*//; s/^  - \([^ :]*\)\( .*\)\?$/\1/p; s/^      - /pip:/p' "$root/environments/$1.yml")
  install_packages "$1" "${specs[@]}" ||
    fail "could not install environments/$1.yml from conda-forge" "check the network and the free disk space"
}

# What an installed environment depends on. Its programs hold their own path, so a moved one is stale.
environment_stamp() { printf '%s\n%s\n' "$deps" "$(<"$root/environments/$1.pins")"; }

ensure_environment() {
  local stamp="$deps/$1/.installed" pins
  if [[ -f $stamp && $(<"$stamp") == "$(environment_stamp "$1")" ]]; then return; fi
  [[ $(uname -sm) == "Linux x86_64" ]] || fail "./run sets up x86-64 Linux only" "build with CMake: see docs/development.md"
  echo "Installing the $1 environment into $deps/$1" >&2
  mapfile -t pins <"$root/environments/$1.pins"
  if ! install_packages "$1" "${pins[@]}"; then
    echo "warning: the pinned packages did not install; solving environments/$1.yml instead" >&2
    install_unpinned "$1"
  fi
  environment_stamp "$1" >"$stamp"
}

pin_environment() {
  install_unpinned "$1"
  # conda-meta holds one NAME-VERSION-BUILD.json for each package.
  basename --suffix=.json "$deps/$1"/conda-meta/*.json | sed -E 's/-([^-]+)-([^-]+)$/=\1=\2/' |
    LC_ALL=C sort >"$root/environments/$1.pins"
  find "$deps/$1/lib" -path '*/site-packages/*.dist-info/INSTALLER' -exec grep -qx pip {} \; -printf '%h\n' |
    sed -E 's|.*/(.*)-(.*).dist-info|pip:\1==\2|' | LC_ALL=C sort >>"$root/environments/$1.pins"
  environment_stamp "$1" >"$deps/$1/.installed"
}

# Prints the environment whose CUDA the driver and all GPUs run. CUDA 13 starts at compute capability 7.5.
gpu_environment() {
  local cuda oldest
  cuda=$(nvidia-smi 2>/dev/null | sed -n 's/.*CUDA Version: *\([0-9]*\).*/\1/p' || true)
  oldest=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null |
    sed -n 's/^\([0-9]*\)\.\([0-9]\)$/\1\2/p' | sort -n | head -1 || true)
  if ((${cuda:-13} < 13 || ${oldest:-75} < 75)); then echo gpu_cuda12; else echo gpu; fi
}
