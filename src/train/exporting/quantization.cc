#include "train/exporting/quantization.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/messages.h"
#include "base/shape.h"
#include "base/text.h"
#include "graph/graph_data.h"
#include "train/exporting/calibration.h"
#include "train/exporting/simulated_int8.h"
#include "train/inference/label_scores.h"
#include "train/ranks/bad_files.h"
#include "train/step/batches.h"
#include "train/step/task.h"

namespace gradus {
namespace {

using Form = onnx::WeightLayer::Form;
using Layers = std::vector<onnx::WeightLayer>;

constexpr double kWantedAgreement = 0.98;
/// The share of changed answers that the noise in the margins may be expected to cause. A few hundred images
/// measure the agreement only to about a point, but that noise far more closely.
constexpr double kExpectedChanges = 0.015;
constexpr int64_t kCalibrationImages = 64;
constexpr int64_t kCheckedImages = 400;
/// With fewer validation images than this, training images that did not calibrate are checked too.
constexpr int64_t kFewestChecked = 50;

/// A model's answer for one image, and how near it is to another one.
struct Decision {
  Decision(const Tensor& given, const RunConfig& config, const std::vector<double>& thresholds,
           double temperature)
      : logits(given), direction(given.type()) {
    const std::span<const float> all = logits.values();
    const auto best = static_cast<int32_t>(std::ranges::max_element(all) - all.begin());
    labels =
        thresholds.empty() ? std::vector{best} : labels_found(Task(config).probabilities(all, 1), thresholds);
    size_t nearest = 0;
    for (size_t i = 0; i < all.size(); ++i) {
      const double rival = thresholds.empty() ? all[best] : std::log(thresholds[i] / (1 - thresholds[i]));
      const double distance = std::abs(all[i] - rival) / temperature;
      if (distance < margin && (!thresholds.empty() || std::cmp_not_equal(i, best)))
        std::tie(margin, nearest) = std::pair(distance, i);
    }
    direction.values()[nearest] = static_cast<float>(1 / temperature);
    if (thresholds.empty()) direction.values()[best] -= static_cast<float>(1 / temperature);
  }

  /// How far another's logits move the margin.
  double shift_in(const Decision& other) const {
    double shift = 0;
    for (size_t i = 0; i < logits.values().size(); ++i)
      shift += direction.values()[i] * (other.logits.values()[i] - logits.values()[i]);
    return shift;
  }

  Tensor logits;
  std::vector<int32_t> labels;
  double margin = HUGE_VAL;  ///< In calibrated logits.
  Tensor direction;          ///< Up to its sign, the margin's gradient by the logits.
};

int64_t weight_count(const onnx::WeightLayer& layer) {
  return element_count(
      GraphData::of(layer.product).nodes[GraphData::node(layer.product).inputs[1]].type.shape);
}

int64_t multiplications(const onnx::WeightLayer& layer) {
  return element_count(bind_batch(layer.product.shape(), 1)) / layer.product.dim(-1) * weight_count(layer);
}

/// Of the layers' total by this measure, the share that has at least this form.
double share_in(const Layers& layers, Form least, int64_t (*measure)(const onnx::WeightLayer&)) {
  double part = 0;
  double whole = 0;
  for (const onnx::WeightLayer& layer : layers) {
    whole += static_cast<double>(measure(layer));
    if (layer.form >= least) part += static_cast<double>(measure(layer));
  }
  return part / whole;
}

/// Chooses the layers' forms from what each rounding does to the margins of some images.
class Chooser {
 public:
  Chooser(Layers layers, const SimulatedInt8& simulated, std::vector<std::vector<float>> effects)
      : layers_(std::move(layers)), simulated_(simulated), effects_(std::move(effects)) {}

  /// The most int8 for which the margins move by at most this much, as a root mean square.
  Layers within(double noise) const {
    // A runtime loses more by going back and forth than it gains on a few int8 layers.
    const Layers mixed = dearest_within(noise, true);
    return share_in(mixed, Form::int8, multiplications) >= 0.75 ? mixed : dearest_within(noise, false);
  }

  double noise_of(const Layers& layers) const {
    const std::vector<float> gates = simulated_.gates_for(layers);
    return std::sqrt(mean_square([&](const std::vector<float>& effects) {
      return std::inner_product(gates.begin(), gates.end(), effects.begin(), 0.0);
    }));
  }

 private:
  template <class Change>
  double mean_square(Change change) const {
    double sum = 0;
    for (const std::vector<float>& effects : effects_) sum += std::pow(change(effects), 2);
    return sum / static_cast<double>(effects_.size());
  }
  double harm_of(size_t gate) const {
    return mean_square([&](const std::vector<float>& effects) { return effects[gate]; });
  }

  /// Rounds wherever the harm is below a price for the share of the file, or of the work, that it saves.
  Layers at_price(double price, bool rounds_activations) const {
    constexpr double kWorthOfSize = 4;  // Against speed.
    double weights = 0;
    double work = 0;
    for (const onnx::WeightLayer& layer : layers_) {
      weights += static_cast<double>(weight_count(layer));
      work += static_cast<double>(multiplications(layer));
    }
    Layers layers = layers_;
    for (size_t i = 0; i < layers.size(); ++i) {
      onnx::WeightLayer& layer = layers[i];
      const double for_size =
          price * kWorthOfSize * static_cast<double>(weight_count(layer)) / weights - harm_of(i);
      double for_speed = rounds_activations && !layer.activations.empty()
                             ? price * static_cast<double>(multiplications(layer)) / work
                             : -HUGE_VAL;
      for (const auto& [value, names] : layer.activations) for_speed -= harm_of(simulated_.gate_of(value));
      if (for_size > 0) layer.form = Form::int8_weights;
      if (for_speed > 0 && for_size + for_speed > 0) layer.form = Form::int8;
    }
    return layers;
  }

  Layers dearest_within(double noise, bool rounds_activations) const {
    for (int step = 0; step < 200; ++step) {
      Layers layers = at_price(noise * noise * 1e6 * std::pow(0.9, step), rounds_activations);
      if (noise_of(layers) <= noise) return layers;
    }
    return layers_;
  }

  Layers layers_;
  const SimulatedInt8& simulated_;
  std::vector<std::vector<float>> effects_;  // By image, and then by gate.
};

std::map<int, onnx::Grid> calibrated_grids(const Layers& layers, onnx::Element element,
                                           InferenceModel& network, const Sample& sample) {
  std::set<int> seen;
  Values values;
  for (const onnx::WeightLayer& layer : layers) {
    for (const auto& [value, names] : layer.activations) {
      if (seen.insert(GraphData::id(value)).second) values.push_back(value);
    }
  }
  const std::vector<onnx::Interval> intervals = calibrate(network, sample, values);
  std::map<int, onnx::Grid> grids;
  for (size_t i = 0; i < values.size(); ++i)
    grids.emplace(GraphData::id(values[i]), onnx::Grid(intervals[i], element));
  return grids;
}

/// The images on which int8 is compared with fp32: first the validation images, then any for training.
struct Checked {
  std::vector<Decision> decide(std::string_view title,
                               const std::function<Decision(const Tensor&)>& of_image) {
    std::vector<Decision> decisions;
    labels.clear();
    for (const Sample* sample : {&validation, &training}) {
      sample->for_each(title, [&](const Tensor& image, int64_t position) {
        decisions.push_back(of_image(image));
        if (sample == &validation || validation.size() == 0)
          labels.push_back(sample->loader->split().labels_of(position));
      });
    }
    return decisions;
  }

  double accuracy(const std::vector<Decision>& decisions) const {
    double correct = 0;
    for (size_t i = 0; i < labels.size(); ++i)
      correct += std::ranges::equal(labels[i], decisions[i].labels) ? 1 : 0;
    return correct / static_cast<double>(labels.size());
  }

  /// Noise of deviation s changes a share of s x density / sqrt(2 pi) of the answers, where the density is
  /// that of the margins near 0. Training images have wider margins than new ones, and so are not believed
  /// below a tenth.
  double tolerable_noise(const std::vector<Decision>& exact) const {
    const auto count = static_cast<int64_t>(labels.size());
    const auto near = static_cast<double>(std::count_if(exact.begin(), exact.begin() + count,
                                                        [](const Decision& one) { return one.margin < 1; }));
    const double cautious = (near + std::sqrt(near) + 1) / static_cast<double>(count);
    const double density = std::max(cautious, validation.size() < kFewestChecked ? 0.1 : 0);
    return kExpectedChanges * std::sqrt(2 * std::numbers::pi) / density;
  }

  Sample validation, training;
  std::vector<std::span<const int32_t>> labels;  ///< Of the first decisions, which give the accuracy.
};

/// Takes up to so many positions off the end.
Sample draw(Loader& loader, std::vector<int64_t>& positions, int64_t count) {
  const auto first = positions.end() - std::min(count, std::ssize(positions));
  Sample sample{&loader, {first, positions.end()}};
  positions.erase(first, positions.end());
  return sample;
}

std::string forms_in_words(const Layers& layers) {
  const auto count = [&](Form form) { return std::ranges::count(layers, form, &onnx::WeightLayer::form); };
  return fmt::format("{} in int8 ({:.0f}% of the work), {} with only their weights in int8, {} in floats",
                     count(Form::int8), 100 * share_in(layers, Form::int8, multiplications),
                     count(Form::int8_weights), count(Form::floats));
}

}  // namespace

void quantize(onnx::Model& model, onnx::Element element, InferenceModel& network, SavedModel& saved,
              const RunConfig& config, const Dataset& data) {
  BadFiles bad_files(config, data, {});
  Loader::Options options = validation_batches(config);
  options.shape = config.image;
  Loader training(data.train, data.image, bad_files.watching(options), network.pool());
  Loader validation(data.validation, data.image, bad_files.watching(options), network.pool());
  Session& session = network.session();
  std::vector<int64_t> trained = Random(0).permutation(training.size());
  std::vector<int64_t> held_out = Random(0).permutation(validation.size());
  const Sample calibration = draw(
      training, trained,
      std::min(kCalibrationImages, ceil_div(training.size(), validation.size() < kFewestChecked ? 2 : 1)));
  Checked checked{
      draw(validation, held_out, kCheckedImages),
      draw(training, trained, validation.size() < kFewestChecked ? kCheckedImages - validation.size() : 0)};

  const std::vector<double> thresholds = saved.file.thresholds(config);
  const double temperature = saved.confidence().temperature.value_or(1);
  const auto decide = [&](const Tensor& logits) { return Decision(logits, config, thresholds, temperature); };
  const auto decide_exactly = [&](const Tensor& image) {
    return decide(session.eval(network.logits, {{network.images, image}}));
  };

  Layers layers = onnx::weight_layers(model);
  print_remark(fmt::format("int8: calibrating {} on {}", counted(std::ssize(layers), "layer"),
                           counted(calibration.size(), "training image")));
  const std::map<int, onnx::Grid> grids = calibrated_grids(layers, element, network, calibration);
  print_remark("int8: finding the layers that are sensitive to rounding");
  const SimulatedInt8 simulated(network.images, network.logits, layers, grids);
  std::vector<std::vector<float>> effects;
  calibration.for_each("sensitivity", [&](const Tensor& image, int64_t) {
    effects.push_back(simulated.effects(session, image, decide_exactly(image).direction));
  });
  const std::vector<Decision> exact = checked.decide("answering in fp32", decide_exactly);
  if (effects.empty() || checked.labels.empty())
    throw error(data.name, "has too few readable images to calibrate int8 and to check it")
        .fix("give more data, or export in fp16");

  const Chooser chooser(layers, simulated, std::move(effects));
  const double tolerable = checked.tolerable_noise(exact);
  for (double noise = 0.85 * tolerable;; noise = 0.85 * chooser.noise_of(layers)) {
    layers = chooser.within(noise);
    print_remark("int8: checking " + forms_in_words(layers));
    const std::vector<float> gates = simulated.gates_for(layers);
    const std::vector<Decision> rounded = checked.decide("answering in int8", [&](const Tensor& image) {
      return decide(simulated.logits(session, image, gates));
    });
    const int64_t count = std::min(std::ssize(exact), std::ssize(rounded));
    int64_t same = 0;
    double squared_shifts = 0;
    for (int64_t i = 0; i < count; ++i) {
      same += exact[i].labels == rounded[i].labels ? 1 : 0;
      squared_shifts += std::pow(exact[i].shift_in(rounded[i]), 2);
    }
    const double agreement = static_cast<double>(same) / static_cast<double>(count);
    const bool is_quiet = std::sqrt(squared_shifts / static_cast<double>(count)) <= tolerable;
    if ((agreement < kWantedAgreement || !is_quiet) && noise > 0) {
      print_remark(
          fmt::format("int8: that agrees on {:.1f}%{}, so more stays in floats", 100 * agreement,
                      agreement < kWantedAgreement ? "" : ", but is too noisy to do so on new images"));
      continue;
    }
    print_line("layers: " + forms_in_words(layers));
    print_line(fmt::format("agreement: {:.2f}% with fp32, on {} of {} that did not calibrate it",
                           100 * agreement, with_commas(same),
                           counted(count, checked.training.size() > 0 ? "image" : "validation image")));
    print_line(fmt::format("accuracy: {:.2f} in int8 and {:.2f} in fp32, on {}",
                           100 * checked.accuracy(rounded), 100 * checked.accuracy(exact),
                           counted(std::ssize(checked.labels),
                                   checked.validation.size() > 0 ? "validation image" : "training image")));
    if (count < kFewestChecked)
      print_warning(fmt::format("{} cannot show an agreement of 98%", counted(count, "image")),
                    "give more as DATA");
    return onnx::to_int8(model, layers, grids, element);
  }
}

}  // namespace gradus
