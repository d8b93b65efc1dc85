// Layers, a loss and an optimizer: a small network learns whether two numbers have the same sign.
#include <gradus/gradus.h>

#include <iostream>

using namespace gradus;

namespace {

Value network(const Scope& scope, Value x) {
  x = relu(batch_norm(scope["norm"], dense(scope["hidden"], x, {.features = 32})));
  return dense(scope["output"], dropout(scope, x, 0.1), {.features = 2});
}

}  // namespace

int main() {
  const Graph graph;
  const Value points = random_normal(graph, {256, 2});  // New ones on each run.
  const Value product = slice(points, {{}, {0, 1}}) * slice(points, {{}, {1, 2}});
  const Value labels = cast(greater(reshape(product, {-1}), 0), i32);

  const Scope training(graph, {.training = true});
  const Value loss = mean(cross_entropy(network(training, points), labels));
  Effect step = optim::apply(optim::adamw(0.02), optim::gradients(loss, training.parameters()));
  step += training.effect();  // Batch norm's running statistics.

  // The same names give the same weights; this scope does not drop out.
  const Value accuracy = mean(equal(argmax(network(Scope(graph), points)), labels));

  Session session(graph);
  for (int i = 0; i < 300; ++i) session.run({}, {step});
  std::cout << "accuracy: " << session.eval(accuracy).item() << "\n";
}
