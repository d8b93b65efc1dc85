# For the Python module and `./run package`.
channels: [conda-forge]
dependencies:
  - python=3.12 # The first whose stable ABI nanobind can use: one module then serves all later ones.
  - nanobind
  - numpy
  - patchelf
  - hatchling
