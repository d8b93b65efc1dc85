# For `./run package`: the headers of the one older Python that the wheel serves.
channels: [conda-forge]
dependencies:
  - python=3.11
