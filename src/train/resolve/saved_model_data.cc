#include "base/messages.h"
#include "base/text.h"
#include "data/digests.h"
#include "data/example_list.h"
#include "data/labels.h"
#include "train/resolve/resolve.h"
#include "train/resolve/steps.h"
#include "train/setup/device.h"
#include "train/setup/lineage.h"
#include "train/storage/run_files.h"

namespace gradus {
namespace {

template <class Keeps>
Split filtered(const Split& split, const Keeps& keeps) {
  std::vector<int64_t> kept;
  for (int64_t i = 0; i < split.size(); ++i) {
    if (keeps(i)) kept.push_back(i);
  }
  return subset(split, std::move(kept));
}

/// Whether the settings name the place where the run's data lay.
bool is_runs_place(const ModelFile& file, const Settings& settings) {
  const Settings theirs = settings_of(file).finish();
  const auto there = theirs.get<std::string>("data.source");
  const auto here = settings.get<std::string>("data.source");
  std::error_code missing;
  return theirs.is_given("data.source") && (here == there || fs::equivalent(here, there, missing));
}

/// Whether the order of the classes is that of their numbers, which a run may have named as it liked. Folders
/// and tables have the order of their names, which says nothing about the model's.
bool is_in_label_order(const Dataset& data) {
  int64_t label = 0;
  return !data.train.stamp || std::ranges::all_of(data.classes, [&](const std::string& name) {
    return parse_integer(name) == label++;
  });
}

/// Gives each example the label that its class's name has in the model.
void match_classes(Dataset& data, const std::vector<std::string>& classes, bool is_runs_data) {
  std::map<std::string_view, int32_t> labels;
  for (const std::string& name : classes) labels.emplace(name, labels.size());
  std::vector<std::string> others = data.classes;
  std::erase_if(others, [&](const std::string& name) { return labels.contains(name); });
  if (!others.empty() && data.classes.size() == classes.size() && is_in_label_order(data) &&
      ((is_runs_data && !data.train.stamp) || others.size() == classes.size())) {
    return print_warning(
        fmt::format("the model has no class \"{}\", so the data's classes are matched by position",
                    others[0]),
        "if their order differs, give them the model's names");
  }

  check_labels(data, std::ssize(data.classes));
  const Split& scored = data.validation.size() > 0 ? data.validation : data.train;
  const int64_t before = scored.size();
  std::vector<int32_t> numbers;
  for (const std::string& name : data.classes)
    numbers.push_back(labels.contains(name) ? labels.at(name) : -1);
  for (Split* split : {&data.train, &data.validation}) {
    if (!others.empty() && !split->is_multi_label())
      *split = filtered(*split, [&](int64_t i) { return numbers[split->labels[i]] >= 0; });
    renumber_labels(*split, numbers);
  }
  if (scored.size() == 0 || data.train.size() == 0) {
    throw error(data.name, "has none of the model's classes, but {}", some_of(others))
        .fix("give data with some of " + some_of(classes));
  }
  if (others.empty()) return;
  if (scored.is_multi_label())
    return data.notes.push_back("labels that the model does not have are not scored: " + some_of(others));
  data.notes.push_back(fmt::format("left out, for being of classes that the model does not have: {} of {}",
                                   counted(before - scored.size(), "image"), some_of(others)));
}

Dataset open_with_models_classes(const ModelFile& file, Settings& settings, const Dataset* arrays) {
  const std::vector<std::string> classes = file.classes();
  Dataset data = open_data(settings, arrays, /*allows_other_classes=*/true);
  const auto wanted =
      classes.empty() ? settings.find<std::vector<std::string>>("data.classes").value_or(classes) : classes;
  if (wanted.empty()) return data;
  if (!data.classes.empty()) match_classes(data, wanted, is_runs_place(file, settings));
  data.classes = wanted;
  return data;
}

/// Drops what the run was told about the layout of its own data. Returns whether there was any such thing.
bool forget_layout(const ModelFile& file, Settings& settings) {
  const Settings theirs = settings_of(file).finish();
  const Settings usual;
  bool has_changed = false;
  for (const char* name : {"data.root", "data.labels", "data.file_column", "data.label_column",
                           "data.split_column", "data.group_column"}) {
    if (settings.place(name) != theirs.place(name) || settings.get(name) == usual.get(name)) continue;
    settings.take(name, usual.get(name), "");
    has_changed = true;
  }
  return has_changed;
}

Dataset open_labelled(const ModelFile& file, Settings& settings, const Dataset* arrays) {
  refuse_other_weights(settings);
  if (arrays == nullptr && !settings.is_given("data.source") && settings.get("data.download_dir").is_null())
    throw error(file.path().string(), "does not say what data it is for")
        .fix("name the data with --data.source");
  try {
    return open_with_models_classes(file, settings, arrays);
  } catch (const Error&) {  // Other data may be laid out as the run's was, but need not be.
    if (is_runs_place(file, settings) || !forget_layout(file, settings)) throw;
    return open_with_models_classes(file, settings, arrays);
  }
}

/// The outcomes of the run's cross-validation, if that stands for this model, with these settings, on this
/// data.
std::vector<Outcome> cross_validation_of(const RunFiles& run, const ModelFile& file, const Settings& settings,
                                         const Dataset& data) {
  if (!file.is_probe() || data.validation.size() > 0 || fingerprint(data) != file.data_fingerprint() ||
      run.read_marker().value(kDataDigest, Json()) != content_digest(data))
    return {};
  const Settings theirs = file.settings();
  for (const char* name :
       {"data.val_transforms", "data.val_split", "data.pixel_range", "data.test_augmentation", "precision"}) {
    if (settings.get(name) != theirs.get(name)) return {};
  }
  const std::vector<Outcome> outcomes =
      ProbeCheckpoint::read(run.probe()).value_or(ProbeCheckpoint()).outcomes;
  return std::ranges::any_of(outcomes, &Outcome::is_scored) ? outcomes : std::vector<Outcome>();
}

Error all_trained_on(const Dataset& data) {
  return error(data.name, "has no image that the model was not trained on")
      .fix("give other data; or, to score the training images, set data.val_split to train");
}

void leave_out_trained(Dataset& data, const ExampleList& list, bool is_runs_data, bool is_whole,
                       bool is_chosen) {
  const std::vector<bool> is_trained = list.find_trained(data.validation, is_runs_data && is_whole);
  const int64_t trained = std::ranges::count(is_trained, true);
  if (trained == 0) return;
  // Whoever points at nothing but training pictures asks for their score. Arrays that hold a part of the
  // run's are another data set.
  const bool is_other_data =
      !is_runs_data && (trained == data.validation.size() || (!data.train.read && trained < list.trained()));
  if (is_chosen || is_other_data) {
    data.notes.push_back(fmt::format("the model was trained on {} of these images, which flatters its score",
                                     with_commas(trained)));
    return;
  }
  data.validation = filtered(data.validation, [&](int64_t i) { return !is_trained[i]; });
  if (data.validation.size() == 0) throw all_trained_on(data);
  data.notes.push_back("left out, as pictures that the run trained on or that took their place: " +
                       counted(trained, "image"));
}

}  // namespace

Resolved resolve_training_data(const ModelFile& file, Settings settings, const Dataset* arrays) {
  Dataset data = open_labelled(file, settings, arrays);
  const std::optional<Split> whole = data.validation.size() == 0 ? std::optional(data.train) : std::nullopt;
  RunConfig config = resolve_remaining(settings, data);
  if (whole && fingerprint(data) != file.data_fingerprint())
    std::tie(data.train, data.validation) = std::pair(*whole, subset(*whole, {}));
  return {std::move(config), std::move(data)};
}

Resolved resolve_evaluation(const ModelFile& file, Settings settings, const Ranks& ranks,
                            const Dataset* arrays) {
  resolve_device(settings, ranks);
  Dataset data = open_labelled(file, settings, arrays);
  const bool is_whole = data.validation.size() == 0;
  read_digests(data, is_whole ? data.train : data.validation, cpus_of(RunConfig(settings)).threads);
  const Split whole = is_whole ? data.train : Split();
  RunConfig config = resolve_remaining(settings, data);
  const bool is_unchanged = fingerprint(data) == file.data_fingerprint();
  const bool is_runs_data = is_unchanged || (arrays == nullptr && is_runs_place(file, settings));

  if (const std::optional<RunFiles> run = RunFiles::of_model(file); run && path_exists(run->examples())) {
    if (std::vector<Outcome> outcomes = cross_validation_of(*run, file, settings, data); !outcomes.empty()) {
      data.validation = whole;
      data.notes.emplace_back(
          "the model trained on all of these images, so this is its cross-validated score");
      return {std::move(config), std::move(data), {}, std::move(outcomes)};
    }
    if (is_whole) data.validation = whole;
    const bool is_chosen = settings.get("data.val_split") != file.settings().get("data.val_split");
    leave_out_trained(data, ExampleList(read_file(run->examples()), run->examples().string()), is_runs_data,
                      is_whole, is_chosen);
    if (const std::optional<std::string> note = Lineage(*run).flattery(data.validation))
      data.notes.push_back(*note);
  } else if (is_whole && !is_runs_data && !holds_some_of(whole, file.data_sample())) {
    data.validation = whole;
    data.notes.emplace_back(
        "the data has no validation split, so all of it is used; only a run's folder can tell if any of it "
        "was trained on");
  } else if (is_whole) {
    if (data.validation.size() == 0) throw all_trained_on(data);
    if (!is_unchanged)
      data.notes.emplace_back(
          "the data has changed, and there is no list of the run's examples; this is the part that a run "
          "would hold out now");
  }
  return {std::move(config), std::move(data)};
}

}  // namespace gradus
