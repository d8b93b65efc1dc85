#include "models/recording.h"

#include <nlohmann/json.hpp>

#include "formats/json.h"
#include "support/support.h"

namespace gradus::test {
namespace {

Value images_of(const Graph& graph) { return graph.placeholder("image", {f32, {kBatch, 5, 6, 2}}); }

std::string recorded_network() {
  const Graph graph;
  const Scope scope(graph);
  const Value images = images_of(graph);
  Value x =
      batch_norm(scope["norm"], conv2d(scope["conv"], images, {.channels = 4, .kernel = 3, .padding = 1}));
  x = avg_pool(max_pool(slice(x, {{}, {.step = -1}, {1}}), {2, 1, 1}));
  x = where(less(x, 0), zeros_like(x), transpose(x, {0, 2, 1, 3}));
  return record(scope, images, dense(scope["fc"], global_avg_pool(x), {.features = 3}));
}

// Files of format 1 hold such texts.
TEST(Recording, ATextComputesWhatItsStepsSay) {
  const std::string text =
      R"({"image": [5, 6, 2], "variables": [["b", "parameter", [2]], ["n", "counter", []]], "steps": [
      ["slice", [0], [-2147483648, 2, 1, 2], [0, 1, 4, -3, 5, 1, 0, 1]],
      ["constant", [], [], [1073741824]],
      ["multiply", [3, 4], [-2147483648, 2, 1, 2], []],
      ["sum", [5], [-2147483648, 1, 1, 2], []],
      ["add", [6, 1], [-2147483648, 1, 1, 2], []]]})";
  const Graph graph;
  const Scope scope(graph);
  const Value images = images_of(graph);
  const Value result = replay(text, scope, images);
  Session session(graph);
  session.write(scope.parameters().at(0), Tensor::of({1000, 2000}));
  const Tensor counting = session.eval(reshape(range(graph, 0, 60), {1, 5, 6, 2}));
  EXPECT_THAT(session.eval(result, {{images, counting}}).to_vector(),
              ElementsAre(1000 + 2 * (58 + 22), 2000 + 2 * (59 + 23)));
  EXPECT_EQ(recorded_image(text), (Shape{5, 6, 2}));
}

TEST(Recording, WhatIsReplayedRecordsAsTheSameText) {
  const Graph graph;
  const Scope scope(graph);
  const Value images = images_of(graph);
  const Value logits = replay(recorded_network(), scope, images);
  EXPECT_EQ(record(scope, images, logits), recorded_network());
}

TEST(Recording, AnyFigureGivesAGraphOrAnError) {
  const Json sound = Json::parse(recorded_network());
  const Json places = sound.flatten();
  int refused = 0;
  for (const auto& [place, value] : places.items()) {
    for (const int64_t figure : Shape{0, -1, 7, INT32_MAX, INT32_MIN, INT64_MAX}) {
      Json damaged = sound;
      damaged[Json::json_pointer(place)] = figure;
      const Graph graph;
      try {
        replay(damaged.dump(), Scope(graph), images_of(graph));
      } catch (const Error&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, std::ssize(places));
}

}  // namespace
}  // namespace gradus::test
