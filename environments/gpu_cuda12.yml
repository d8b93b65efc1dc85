# For `./run gpu` where the driver or a GPU is too old for CUDA 13.
channels: [conda-forge]
dependencies:
  - python=3.12
  - pip
  - pip:
      - jax-cuda12-plugin[with-cuda]
