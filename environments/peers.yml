# Test oracles and benchmark peers. gradus itself uses none of them.
channels: [conda-forge]
dependencies:
  - python=3.12
  - pytorch-cpu
  - jax
  - jaxlib=*=cpu*
  - flax
  - optax
  - safetensors
  - pyyaml
  - jsonschema
  - pytest
  - mypy
