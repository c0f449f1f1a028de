#!/usr/bin/env bash
# Usage: tests/fuzz/run.sh [SECONDS [TARGET...]]
# Fuzzes each target in turn with libFuzzer, for two minutes by default. It needs a C++ compiler.
# An input that fails is kept in tests/fuzz/artifacts.
set -euo pipefail
cd "$(dirname "$0")"

seconds=${1:-120}
targets=("${@:2}")
((${#targets[@]})) || read -ra targets <<<"$(cd seeds && echo *)"

# libFuzzer steers by these counters. The library has no unsafe code, so no sanitizer is needed,
# and stable Rust will do.
coverage=(level=4 inline-8bit-counters pc-table trace-compares)
export RUSTFLAGS="--cfg fuzzing -Cdebug-assertions -Cpasses=sancov-module \
  ${coverage[*]/#/-Cllvm-args=-sanitizer-coverage-}"
# Naming the target keeps those flags from build scripts, which are not linked with libFuzzer.
host=$(rustc --print host-tuple)

for target in "${targets[@]}"; do
  mkdir -p "corpus/$target" artifacts
  cargo run --release --target "$host" --example "$target" -- "corpus/$target" "seeds/$target" \
    -artifact_prefix="artifacts/$target-" -max_total_time="$seconds" -max_len=1024 -timeout=10 \
    -verbosity=0 -print_funcs=0 -print_final_stats=1
done
