# For the tests: what users run gradus from.
channels: [conda-forge]
dependencies:
  - python=3.11 # The peers have 3.12, so both modules of the wheel are run.
  - numpy
  - matplotlib-base
  - nbclient
  - ipykernel
  - zsh
  - fish
