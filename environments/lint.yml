# Formatters and linters, for `./run lint`.
channels: [conda-forge]
dependencies:
  - clang-tools=22
  - clang=22 # Its built-in headers, which clang-tidy reads.
  - ruff
  - shellcheck
