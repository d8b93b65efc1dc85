#!/usr/bin/env bash
# usage: fuzz.sh [SECONDS [READER...]]
# Runs libFuzzer on each file reader, or on those that are named, for so long (120), under ASan and UBSan. Stops at the first finding.
set -euo pipefail

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
# shellcheck source=scripts/environments.sh
source "$root/scripts/environments.sh"

seconds=${1:-120}
[[ $seconds =~ ^[1-9][0-9]{0,8}$ ]] ||
  fail "fuzz: \"$seconds\" is not a number of seconds" "give one whole number from 1, as in 120"

build() {
  ensure_environment build
  ensure_environment lint # For its clang.
  with_toolchain cmake -S "$root" --preset fuzz --fresh --log-level=WARNING
  with_toolchain ninja -C "$root/build/fuzz" -j "$(nproc)" fuzz_readers
}
with_toolchain() { env -u CXXFLAGS -u CPPFLAGS -u LDFLAGS PATH="$deps/build/bin:$PATH" "$@" >&2; }
exclusively build

cd "$root"
if [[ -w /dev/shm ]]; then export TMPDIR=/dev/shm; fi # Each input is written to a file.
readers=(safetensors idx events csv table layout archive upstride tfds slice flax config option upstride_config
  budget hub_config latencies alphas progress summary recording bmp exif netpbm tiff examples infer)
if (($# > 1)); then readers=("${@:2}"); fi
for reader in "${readers[@]}"; do
  corpus=build/fuzz/corpus/$reader log=build/fuzz/$reader.log
  if ! build/fuzz/bin/fuzz_readers -max_total_time="$seconds" -timeout=20 -print_final_stats=1 \
    -artifact_prefix="$corpus/" "$corpus" 2>"$log"; then
    tail -n 60 "$log" >&2
    fail "the $reader reader failed on the input named above" \
      "give that file to build/fuzz/bin/fuzz_readers to see it again"
  fi
  sed -nE "s/^#([0-9]+)\s+DONE\s+cov: ([0-9]+).*/$reader: \1 inputs, \2 edges covered, no finding/p" "$log"
done
