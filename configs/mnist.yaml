# gradus train mnist --config configs/mnist.yaml
batch_size: 64
num_epochs: 5
model:
  name: mnist_cnn
data:
  source: mnist
  drop_last: true
optimizer:
  name: sgd
  learning_rate: 0.01
  momentum: 0.9
