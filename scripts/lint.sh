#!/usr/bin/env bash
# Run by `./run lint`, from the root and with the tools on PATH. With --fix, it formats first.
set -euo pipefail

mapfile -t cpp < <(find include src python tests examples -name '*.cc' -o -name '*.h')
if [[ ${1:-} == --fix ]]; then
  clang-format -i "${cpp[@]}"
  ruff format --quiet
  ruff check --quiet --fix-only
fi

clang-format --dry-run --Werror "${cpp[@]}"
shellcheck --external-sources run .ci/run scripts/*.sh
ruff format --check
ruff check
mypy
python scripts/tidy.py build/release
