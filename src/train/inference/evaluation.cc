#include "train/inference/evaluation.h"

#include <algorithm>
#include <cmath>

#include "base/digest.h"
#include "base/text.h"
#include "train/inference/inference_model.h"
#include "train/inference/label_scores.h"
#include "train/ranks/agreement.h"
#include "train/ranks/bad_files.h"
#include "train/resolve/resolve.h"
#include "train/step/batches.h"
#include "train/step/task.h"

namespace gradus {
namespace {

constexpr int64_t kTop = 5;

std::optional<double> share(int64_t part, int64_t whole) {
  return whole == 0 ? std::nullopt : std::optional(static_cast<double>(part) / static_cast<double>(whole));
}

}  // namespace

std::optional<Estimated> Scorecard::Class::precision() const { return proportion(correct, predicted); }
std::optional<Estimated> Scorecard::Class::recall() const { return proportion(correct, examples); }
std::optional<double> Scorecard::Class::f1() const { return share(2 * correct, examples + predicted); }

Scorecard::Scorecard(const std::vector<std::string>& names) {
  for (const std::string& name : names) classes.push_back({name});
}

Scorecard::Scorecard(const std::vector<std::string>& names, const std::vector<Outcome>& outcomes,
                     const Split& split, const std::vector<double>& thresholds)
    : Scorecard(names) {
  is_multi_label = !thresholds.empty();
  for (int64_t i = 0; i < std::ssize(outcomes); ++i) {
    if (!outcomes[i].is_scored()) continue;
    is_multi_label ? count_labels(labels_found(outcomes[i], thresholds), split.labels_of(i))
                   : count(outcomes[i], split.labels[i]);
    loss += outcomes[i].loss;
  }
  loss /= static_cast<double>(std::max<int64_t>(examples, 1));
  const auto areas = average_precisions(outcomes, split, std::ssize(thresholds));
  for (size_t label = 0; label < thresholds.size(); ++label) {
    classes[label].average_precision = areas[label];
    classes[label].threshold = thresholds[label];
  }
}

void Scorecard::count_labels(std::span<const int32_t> found, std::span<const int32_t> labels) {
  ++examples;
  correct += std::ranges::equal(found, labels) ? 1 : 0;
  for (const int32_t label : labels) ++classes[label].examples;
  for (const int32_t label : found) {
    ++classes[label].predicted;
    classes[label].correct += std::ranges::binary_search(labels, label) ? 1 : 0;
  }
}

void Scorecard::count(const Outcome& outcome, int32_t label) {
  add(label, outcome.predicted, 1);
  reliability.count(outcome.probability, outcome.predicted == label);
  in_top5 += outcome.rank < kTop ? 1 : 0;
}

void Scorecard::add(int32_t label, int32_t predicted, int64_t count) {
  examples += count;
  confusion[{label, predicted}] += count;
  classes[label].examples += count;
  classes[predicted].predicted += count;
  classes[label].correct += predicted == label ? count : 0;
  correct += predicted == label ? count : 0;
}

void Scorecard::join(const Ranks& ranks) {
  const MetricSums sums = ranks.sum({.loss = loss, .top5 = static_cast<double>(in_top5)});
  loss = sums.loss;
  in_top5 = static_cast<int64_t>(sums.top5);
  const std::vector<std::string> levels =
      ranks.all()->gather(std::string(bytes_of(std::span(&reliability, 1))));
  reliability = {};
  for (const std::string& bytes : levels) reliability += from_bytes<Reliability>(bytes)[0];
  std::vector<std::string> matrices = ranks.all()->gather(Json(confusion).dump());
  matrices.erase(matrices.begin() + ranks.rank());
  for (const std::string& text : matrices) {
    for (const auto& [pair, count] : Json::parse(text).get<decltype(confusion)>())
      add(pair.first, pair.second, count);
  }
}

double Scorecard::accuracy() const { return share(correct, examples).value_or(0); }

std::optional<Estimated> Scorecard::balanced_accuracy() const {
  std::vector<Estimated> recalls;
  for (const Class& one : classes) {
    if (const std::optional<Estimated> recall = one.recall()) recalls.push_back(*recall);
  }
  return is_multi_label || recalls.empty() ? std::nullopt : std::optional(mean_of(recalls));
}

bool Scorecard::is_uneven() const {
  const int64_t most = std::ranges::max(classes, {}, &Class::examples).examples;
  return std::ranges::any_of(
      classes, [&](const Class& one) { return one.examples > 0 && 2 * most > 3 * one.examples; });
}

std::string Scorecard::certainty_in_words() const {
  std::string words = fmt::format("{} right; 95% interval {}", with_commas(correct),
                                  proportion(correct, examples).value_or(Estimated()).interval_in_words());
  const std::optional<Estimated> balanced = balanced_accuracy();
  if (!balanced || !is_uneven()) return words;
  return fmt::format("{}; balanced accuracy {:.2f}, from {}", words, 100 * balanced->value,
                     balanced->interval_in_words());
}

std::optional<double> Scorecard::mean_average_precision() const {
  if (!is_multi_label) return std::nullopt;
  double total = 0;
  int64_t count = 0;
  for (const Class& one : classes) {
    total += one.average_precision.value_or(0);
    count += one.average_precision ? 1 : 0;
  }
  return total / static_cast<double>(std::max<int64_t>(count, 1));
}

std::string Scorecard::in_words() const {
  const std::optional<double> precision = mean_average_precision();
  return fmt::format("{}accuracy: {:.2f}{}",
                     precision ? fmt::format("mean average precision: {:.2f}, ", 100 * *precision) : "",
                     100 * accuracy(), is_augmented ? " with test-time augmentation" : "");
}

void add_estimate(Json& fields, const std::string& name, const std::optional<Estimated>& share) {
  fields[name] = share ? Json(share->value) : Json();
  fields[name + "_interval"] = share ? Json{share->low, share->high} : Json();
}

Json Scorecard::classes_as_json() const {
  const auto or_null = [](std::optional<double> metric) { return metric ? Json(*metric) : Json(); };
  Json list = Json::array();
  for (const Class& one : classes) {
    Json fields{{"name", one.name},
                {"examples", one.examples},
                {"predicted", one.predicted},
                {"correct", one.correct}};
    add_estimate(fields, "precision", one.precision());
    add_estimate(fields, "recall", one.recall());
    if (is_multi_label)
      fields.update({{"f1", or_null(one.f1())},
                     {"average_precision", or_null(one.average_precision)},
                     {"threshold", one.threshold}});
    list.push_back(fields);
  }
  return list;
}

std::optional<Estimated> Scorecard::top5_accuracy() const {
  return is_multi_label || std::ssize(classes) < kTop ? std::nullopt : proportion(in_top5, examples);
}

std::optional<std::string> Scorecard::unscored_classes() const {
  std::vector<std::string> names;
  for (const Class& one : classes) {
    if (one.examples == 0) names.push_back(one.name);
  }
  if (names.empty()) return std::nullopt;
  return fmt::format("the score covers only {} of the {} classes, with no image of {}",
                     classes.size() - names.size(), classes.size(), some_of(names));
}

int64_t Scorecard::confused(int32_t label, int32_t predicted) const {
  const auto found = confusion.find({label, predicted});
  return found == confusion.end() ? 0 : found->second;
}

std::vector<int64_t> Scorecard::confusion_row(int32_t label) const {
  std::vector<int64_t> row;
  for (int32_t predicted = 0; predicted < std::ssize(classes); ++predicted)
    row.push_back(confused(label, predicted));
  return row;
}

Json scores_as_json(const Scorecard& result, const std::string& model) {
  const bool with_matrix = !result.is_multi_label && std::ssize(result.classes) <= kWidestJsonMatrix;
  Json fields{{"model", model},
              {"data", printable(result.data)},
              {"examples", result.examples},
              {"correct", result.correct},
              {"loss", result.loss}};
  add_estimate(fields, "accuracy", proportion(result.correct, result.examples));
  if (result.balanced_accuracy()) add_estimate(fields, "balanced_accuracy", result.balanced_accuracy());
  if (result.top5_accuracy()) add_estimate(fields, "top5_accuracy", result.top5_accuracy());
  if (!result.is_multi_label) {
    fields["mean_confidence"] = result.reliability.mean_confidence();
    fields["calibration_error"] = result.reliability.calibration_error();
    fields["temperature"] = result.temperature ? Json(*result.temperature) : Json();
  }
  if (const std::optional<double> precision = result.mean_average_precision())
    fields["mean_average_precision"] = *precision;
  fields["test_augmentation"] = result.is_augmented;
  fields["classes"] = result.classes_as_json();
  for (int32_t label = 0; with_matrix && label < std::ssize(result.classes); ++label)
    fields["confusion_matrix"].push_back(result.confusion_row(label));
  fields["notes"] = result.notes;
  if (!with_matrix && !result.is_multi_label)
    fields["notes"].push_back(
        fmt::format("the confusion matrix is given for up to {} classes", with_commas(kWidestJsonMatrix)));
  return fields;
}

namespace {

Scorecard score_validation(SavedModel& model, const RunConfig& config, const Dataset& data,
                           const Ranks& ranks) {
  InferenceModel network(config, InferenceModel::Norms::stored, ranks);
  BadFiles bad_files(config, data, ranks);
  Loader loader(data.validation, data.image, bad_files.watching(validation_batches(config)), network.pool());
  network.load(model, loader);
  const Value logits = network.answers();
  const Value targets = network.graph.placeholder("target", {f32, {kBatch, config.target_width()}});
  const Value loss = sum(Task(config).losses(logits, targets));
  // A run may have skipped evaluation, but now it is asked for.
  const int64_t examples =
      config.steps_per_eval == 0 ? loader.size() : evaluated_examples(config, loader.size());

  Scorecard result(data.classes);
  const double temperature = model.confidence().temperature.value_or(1);
  // The scores of several labels need all the logits. Those of one class are sums.
  std::vector<Outcome> outcomes(config.is_multi_label() ? examples : 0);
  const auto logits_of_batch = [&](const Batch& batch) {
    const std::vector<Tensor> out =
        network.run({{network.images, batch.images}, {targets, batch.targets}}, {loss, logits});
    result.loss += out[0].item();
    return out[1];
  };
  for_each_output(loader, part_of(examples, ranks.rank(), ranks.size()), network.batch_size(),
                  logits_of_batch, [&](const Output& output) {
                    if (!output.is_present()) return;
                    Outcome outcome = Outcome::of(output.logits, data.validation, output.index, temperature);
                    if (outcomes.empty()) return result.count(outcome, data.validation.labels[output.index]);
                    outcomes[output.index] = std::move(outcome);
                  });
  bad_files.collect();
  result.join(ranks);
  if (config.is_multi_label()) {
    share_outcomes(outcomes, data.validation, config.model.num_classes, ranks);
    const double summed_loss = result.loss;
    result = Scorecard(data.classes, outcomes, data.validation, model.file.thresholds(config));
    result.loss = summed_loss;
  }

  if (result.examples == 0) {
    throw error(data.name, "none of its {} can be read", counted(examples, "validation image"))
        .fix("repair them; `gradus check` says what is wrong with each");
  }
  if (!std::isfinite(result.loss)) {
    throw error(model.file.path().string(), "gives a loss that is not finite")
        .fix("use earlier weights, or the transforms that these were trained with");
  }
  result.is_augmented = config.data.augments_tests();
  result.loss /= static_cast<double>(result.examples);
  if (network.l2_penalty) result.loss += network.session().eval(network.l2_penalty).item();
  return result;
}

}  // namespace

Scorecard evaluate(SavedModel& model, Settings settings, const Ranks& ranks, const Dataset* arrays) {
  const auto [config, data, marker, outcomes] =
      resolve_evaluation(model.file, std::move(settings), ranks, arrays);
  check_agreement(config, data, ranks);
  Scorecard result = outcomes.empty()
                         ? score_validation(model, config, data, ranks)
                         : Scorecard(data.classes, outcomes, data.validation, model.file.thresholds(config));
  result.data = data.name;
  result.temperature = model.confidence().temperature;
  result.notes = data.notes;
  if (const std::optional<std::string> gap = result.unscored_classes()) result.notes.push_back(*gap);
  if (std::ssize(result.classes) < kTop && !result.is_multi_label)
    result.notes.push_back(
        fmt::format("top-5 is left out, since there are only {} classes", data.classes.size()));
  return result;
}

}  // namespace gradus
