# Accumulation changes nothing but rounding. These two runs make the same updates, and each pair of the
# second one's losses averages to one loss of the first:
#   gradus train --config configs/mnist_accumulation.yaml --num_train_steps=10 --log_every_steps=1
#   gradus train --config configs/mnist_accumulation.yaml --num_train_steps=20 --log_every_steps=1 \
#       --batch_size=16 --gradient_accumulation_steps=2
batch_size: 32
gradient_accumulation_steps: 1
num_epochs: 1
model:
  name: mnist_cnn
data:
  source: mnist
  shuffle: false
optimizer:
  name: sgd
  learning_rate: 0.1
  momentum: 0.9
  nesterov: true
