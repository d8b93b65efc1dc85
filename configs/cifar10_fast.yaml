# gradus train cifar10 --config configs/cifar10_fast.yaml
# After Keller Jordan's cifar10-airbench, with a smaller batch.
batch_size: 500
num_epochs: 11
model:
  name: airbench
  norm_group: 100
  freeze: ['*.bn.weight', whiten]
data:
  source: cifar10
  train_transforms:
    - alternating_flip
    - translate: {fraction: 0.0625, padding: reflect}
    - normalize: {mean: [0.4914, 0.4822, 0.4465], std: [0.247, 0.2435, 0.2616]}
  test_augmentation: flip_and_shift
loss:
  label_smoothing: 0.2
optimizer:
  name: muon
  learning_rate: 0.13
  momentum: 0.6
  newton_schulz_steps: 3
  muon_scale: original
  renormalize: true
  groups:
    - {parameters: ['*.bn.bias'], name: sgd, momentum: 0.85, learning_rate: 26.5, weight_decay: 3.8e-5}
    - {parameters: [fc], name: sgd, momentum: 0.85, learning_rate: 0.0051, weight_decay: 0.196}
schedule:
  name: polynomial
