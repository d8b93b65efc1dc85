# For `./run mpirun`, the tests and the benchmark. gradus builds and runs without it.
channels: [conda-forge]
dependencies:
  - openmpi=5
