# gradus train cifar10 --config configs/cifar10_resnet20.yaml
# The schedule fits itself to the run, so --num_epochs=30 is a sound short version.
batch_size: 128
num_epochs: 200
model:
  name: resnet20
data:
  source: cifar10
  train_transforms:
    - pad: 4
    - random_crop: 32
    - flip
    - normalize: {mean: [0.4914, 0.4822, 0.4465], std: [0.247, 0.2435, 0.2616]}
optimizer:
  name: sgd
  learning_rate: 0.1
  momentum: 0.9
  nesterov: true
  weight_decay: 5.0e-4
schedule:
  name: warmup_cosine
  warmup_epochs: 1
