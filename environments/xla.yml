# PJRT's header for the build, and XLA's CPU plugin for the tests.
channels: [conda-forge]
dependencies:
  - python=3.12
  - pip
  - pip:
      - xla-cpu-pjrt
