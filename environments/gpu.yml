# For `./run gpu`: XLA's plugin for NVIDIA's GPUs, with the CUDA libraries.
channels: [conda-forge]
dependencies:
  - python=3.12
  - pip
  - pip:
      - jax-cuda13-plugin[with-cuda]
