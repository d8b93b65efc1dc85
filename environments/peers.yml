# Test oracles and benchmark peers. gradus itself uses none of them.
channels: [conda-forge]
dependencies:
  - python=3.12
  - pytorch-cpu>=2.13
  - torchvision=*=cpu*
  - timm
  - scikit-learn
  - safetensors
  - pyyaml
  - jsonschema
  - pytest
  - mypy
  - pip
  - pip: # conda-forge's JAX and TensorBoard cannot be installed beside a recent PyTorch.
      - jax
      - flax
      - optax
      - keras
      - tensorboard
      - onnx
      - onnxruntime
      - opencv-python-headless
      - pytest-xdist
      - transformers
      - wandb
