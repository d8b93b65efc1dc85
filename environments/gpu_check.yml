# For `./run gpu-check`: what NVIDIA's plugin needs to compile for a GPU that is not there.
channels: [conda-forge]
dependencies:
  - python=3.12
  - cuda-compat-impl>=13 # The driver's library, without which cuDNN plans no attention.
  - pip
  - pip:
      - jax-cuda13-pjrt
      - nvidia-cuda-nvcc
      - nvidia-cuda-nvrtc
      - nvidia-cuda-runtime
      - nvidia-nvjitlink
      - nvidia-cudnn-cu13<9.22 # 9.29 refuses the description that XLA gives it of an absent GPU.
