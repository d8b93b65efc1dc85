# A short search on CIFAR-10. With `gradus train` and --model.architecture, it is the recipe for the result.
batch_size: 64
num_epochs: 20
model:
  name: upstride/FBNet_MobileNetV2CIFARUP
data:
  source: cifar10
optimizer:
  learning_rate: 0.05
  nesterov: true
schedule:
  name: warmup_cosine
  warmup_epochs: 1
  final_learning_rate: 0.0005
loss:
  l2_penalty: 0.0001
search:
  warmup_epochs: 5
  temperature_decay: 0.82
