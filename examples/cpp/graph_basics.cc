// A graph describes a computation, and a session runs it.
#include <gradus/gradus.h>

#include <iostream>

namespace {

void print(const char* label, const gradus::Tensor& tensor) {
  const char* separator = " = [";
  std::cout << label;
  for (const float value : tensor.values()) {
    std::cout << separator << value;
    separator = ", ";
  }
  std::cout << "]\n";
}

}  // namespace

int main() {
  using namespace gradus;
  const Graph graph;
  const Variable x = graph.variable("x", Tensor::of({1, 2}));
  const Value difference = x - constant(graph, {3, 3});

  Session session(graph);
  print("x - [3, 3]", session.eval(difference));

  // The graph may grow while the session is open.
  const Value a = linspace(graph, 0, 11, 23);
  print("a * a", session.eval(a * a));
  print("a[:3] * [1, 2, 3]", session.eval(slice(a, {{.stop = 3}}) * constant(graph, {1, 2, 3})));

  const Value p = graph.placeholder("p");
  print("a * p", session.eval(a * p, {{p, 1.23}}));
}
