#include "train/resolve/steps.h"

#include <set>

#include "base/messages.h"
#include "base/text.h"
#include "data/hold_out.h"
#include "data/labels.h"
#include "data/loader.h"
#include "data/pixel_range.h"
#include "data/source.h"
#include "data/usual_transforms.h"
#include "models/models.h"
#include "models/own_model.h"
#include "train/setup/device.h"
#include "train/setup/model.h"
#include "train/step/memory_plan.h"

namespace gradus {
namespace {

/// More would outgrow a config file. classes.txt has them all.
constexpr int64_t kMaxNamesSaved = 1000;

void resolve_classes(Settings& settings, Dataset& data) {
  data.classes = settings.find<std::vector<std::string>>("data.classes").value_or(data.classes);
  settings.fill_in("model.num_classes",
                   data.classes.empty() ? implied_class_count(data) : std::ssize(data.classes));
  const auto count = settings.get<int64_t>("model.num_classes");
  check_labels(data, count);
  const bool has_names = !data.classes.empty();
  while (std::ssize(data.classes) < count) data.classes.push_back(std::to_string(data.classes.size()));
  data.classes.resize(count);
  if (std::set(data.classes.begin(), data.classes.end()).size() < data.classes.size()) {
    throw error(data.train.origin, "two classes have the same name").fix("name them in data.classes");
  }
  if (has_names && count <= kMaxNamesSaved) settings.fill_in("data.classes", data.classes);
}

void resolve_task(Settings& settings, Dataset& data) {
  constexpr const char* kPrecision = "mean_average_precision";
  if (settings.get("task") != "multi_label") {
    if (settings.get("checkpoint.best_by") != kPrecision) return;
    throw error(settings.place("checkpoint.best_by"), "{} is for task multi_label", kPrecision)
        .fix("choose accuracy or loss");
  }
  if (!settings.is_given("checkpoint.best_by")) settings.set("checkpoint.best_by", kPrecision);
  for (Split* split : data.splits()) {  // A source with one class for each example.
    if (split->is_multi_label()) continue;
    std::vector<std::vector<int32_t>> sets;
    for (const int32_t label : split->labels) sets.push_back({label});
    set_label_sets(*split, std::move(sets));
  }
}

/// A crop would often lose what one of several labels stands for, so the default ones become a resize.
void keep_whole_pictures(Settings& settings) {
  Json transforms = settings.get("data.train_transforms");
  const auto step =
      std::ranges::find_if(transforms, [](const Json& one) { return one.contains("random_resized_crop"); });
  if (step == transforms.end() || settings.is_given("data.train_transforms")) return;
  const Json crop = step->front().is_object() ? step->front() : Json{{"size", step->front()}};
  const Json& size = crop.at("size");
  *step = {
      {"resize",
       {{"size", size.is_array() ? size : Json{size, size}}, {"filter", crop.value("filter", "bilinear")}}}};
  settings.set("data.train_transforms", transforms);
  if (!settings.is_given("data.val_transforms")) settings.set("data.val_transforms", nullptr);
}

/// Returns the [H, W, C] that the model gets.
Shape resolve_transforms(Settings& settings, const Dataset& data) {
  if (settings.get("data.train_transforms").is_null())
    settings.fill_in("data.train_transforms",
                     default_transforms(data, settings.find<Shape>("model.input_size")));
  if (settings.get("task") == "multi_label") keep_whole_pictures(settings);
  settings.fill_in("data.val_transforms", without_randomness(settings.get("data.train_transforms")));

  Shape image;
  for (const char* name : {"data.train_transforms", "data.val_transforms"}) {
    image = loaded_shape(parse_transforms(settings.get(name), settings.place(name)), data.train, data.image);
    if (image[0] == 0) {
      throw error(settings.place(name), "gives images of two shapes, since quarter_turns turns oblong ones")
          .fix("crop or resize after it");
    }
    const Json size{image[0], image[1]};
    settings.fill_in("model.input_size", size);
    if (settings.get("model.input_size") != size) {
      throw error(settings.place(name), "gives images of {}, but the model's input is {}", to_flow_yaml(size),
                  to_flow_yaml(settings.get("model.input_size")))
          .fix("end both lists of transforms at the size of model.input_size");
    }
  }
  return image;
}

void decode_as_asked(const Settings& settings, Dataset& data) {
  if (const auto range = settings.find<std::vector<double>>("data.pixel_range")) {
    for (Split* split : data.splits()) split->pixel_range = {range->front(), range->back()};
  }
  if (settings.get("data.channels") != 1 || !data.train.read) return;
  data.image[2] = 1;
  data.train.is_grey = data.validation.is_grey = data.architecture.is_grey = true;
}

void hold_out_for_architecture(const Settings& settings, Dataset& data) {
  data.architecture = hold_out(data.train, settings.get<double>("search.fraction"));
  const int64_t update =
      settings.get<int64_t>("batch_size") * settings.get<int64_t>("gradient_accumulation_steps");
  const bool drops = settings.get<bool>("data.drop_last");
  if (data.architecture.size() >= (drops ? update : 1)) return;
  throw error(settings.place("search.fraction"), "leaves the architecture {} examples{}",
              data.architecture.size(),
              drops ? fmt::format(", and with data.drop_last it needs {}", update) : "")
      .fix("raise it, or give more examples of each class");
}

void resolve_own_model(Settings& settings, const Shape& image) {
  if (!settings.own_model || !settings.own_model->recording.empty()) return;
  const Settings usual;
  for (const char* name :
       {"model.architecture", "model.factor", "model.dropout", "model.algebra", "search.enabled"}) {
    if (settings.get(name) != usual.get(name) && settings.get(name) != 0)
      throw error(settings.place(name), "has no effect on a model that is a function").fix("leave it out");
  }
  settings.own_model = std::make_shared<Model>(
      recorded(*settings.own_model, image, settings.get<int64_t>("model.num_classes")));
  settings.set("model.name", settings.own_model->name);
}

}  // namespace

Dataset open_data(Settings& settings, const Dataset* arrays, bool allows_other_classes) {
  if (arrays != nullptr) settings.set("data.source", kArraysSource);
  const std::optional<std::string> downloads = settings.find<std::string>("data.download_dir");
  // A Flax config may give the folder of its data and no name.
  if (downloads && !settings.is_given("data.source") && arrays == nullptr)
    settings.set("data.source", *downloads);
  const auto split = [&](const char* name) {
    return SplitChoice::parse(settings.find<std::string>(name).value_or("")).value_or(SplitChoice());
  };
  const DataConfig given = RunConfig(settings).data;
  SourceOptions options{.classes = given.classes.value_or(std::vector<std::string>()),
                        .root = given.root,
                        .splits = {split("data.train_split"), split("data.val_split")},
                        .prepared = downloads,
                        .arrays = arrays,
                        .allows_other_classes = allows_other_classes,
                        .skips_missing = given.skip_missing,
                        .encoding = given.encoding,
                        .task = settings.find<std::string>("task"),
                        .labels = given.labels,
                        .ignored = given.ignore,
                        .label_columns = given.label_column,
                        .file_column = given.file_column,
                        .split_column = given.split_column,
                        .group_column = given.group_column};
  const auto open = [&] {
    return open_source(settings.get<std::string>("data.source"),
                       downloads ? fs::path(*downloads) : default_download_folder(), options);
  };
  Dataset data = open();
  const auto is_unused = [&](const char* name) { return !find_split(data.unused_splits, name).empty(); };
  if (settings.get<bool>("search.enabled") && is_unused("train_arch")) {
    if (options.splits.train.name.empty() && is_unused("train_weights")) {
      options.splits.train.name = "train_weights";
      data = open();
    }
    options.splits.train = {find_split(data.unused_splits, "train_arch")};
    options.classes = data.classes;
    data.architecture = open().train;
    std::erase(data.unused_splits, options.splits.train.name);
  }
  if (!data.unused_splits.empty())
    data.notes.push_back("splits that are not used: " + some_of(data.unused_splits));
  decode_as_asked(settings, data);
  const auto budget = first_decode_budget(RunConfig(settings));
  for (Split* part : data.splits()) part->budget = data.train.read ? budget : nullptr;
  if (given.group_column && data.train.groups.empty())
    throw error(settings.place("data.group_column"), "needs a table of files and labels").fix("leave it out");
  const SampleSurvey samples = survey_samples(data.train);
  data.has_deep_pictures = samples.has_deep_pictures;
  if (samples.dropped_bands) data.notes.push_back(*samples.dropped_bands);
  if (const auto wanted = settings.find<int64_t>("data.channels"); wanted && wanted != data.image[2]) {
    data.warnings.push_back({fmt::format("{} is {}, but the model gets the {} of the data",
                                         settings.place("data.channels"), *wanted, data.image[2]),
                             "leave data.channels out"});
  }
  for (const Warning& warning : data.warnings) print_warning(warning);
  return data;
}

void fill_in_model_rates(Settings& settings) {
  if (settings.get("model.name").is_null()) return;
  const RunConfig given(settings);
  const Model& model = model_of(given);
  settings.fill_in("model.dropout", model.dropout);
  if (const double rate = model.drop_path.value_or(0); rate > 0) settings.fill_in("model.drop_path", rate);
}

void resolve_device(Settings& settings, const Ranks& ranks) {
  if (settings.get("num_devices") == 0 && !ranks.is_alone()) settings.set("num_devices", 1);
  const bool is_auto = settings.get("device") == "auto";
  if (is_auto || settings.get("precision") == "auto" || settings.get("num_devices") == 0) {
    const OpenDevice device = device_of(RunConfig(settings), ranks).open;
    if (is_auto) settings.set("device", device.name.kind);
    if (settings.get("precision") == "auto") settings.set("precision", fastest_precision(device));
    if (settings.get("num_devices") == 0) settings.set("num_devices", device.xla.count);
    if (device.passed_over) {
      const auto [cause, fix] = cause_and_fix(*device.passed_over);
      print_warning(fmt::format("the GPU is not used ({})", cause), fix.substr(fix.find(' ') + 1));
    }
  }

  if (!settings.get<bool>("model.norm_by_device") || !settings.get("model.norm_group").is_null()) return;
  const auto batch = settings.get<int64_t>("batch_size");
  const auto devices = settings.get<int64_t>("num_devices") * ranks.size();
  if (batch % devices != 0) {
    throw error(settings.place("batch_size"), "{} does not give {} devices a norm group each", batch, devices)
        .fix(fmt::format("choose a multiple of {}", devices));
  }
  settings.fill_in("model.norm_group", batch / devices);
}

RunConfig resolve_remaining(Settings settings, Dataset& data, const Ranks& ranks) {
  const auto searches = settings.get<bool>("search.enabled");
  resolve_device(settings, ranks);
  decode_as_asked(settings, data);  // The weights may ask too.
  if (searches) apply_search_recipe(settings);
  resolve_classes(settings, data);
  resolve_task(settings, data);
  if (data.validation.size() == 0)
    data.validation = hold_out(data.train, settings.get<double>("data.val_fraction"));
  const Shape image = resolve_transforms(settings, data);
  if (searches && data.architecture.size() == 0) hold_out_for_architecture(settings, data);
  resolve_own_model(settings, image);
  settings.fill_in("model.name",
                   default_model(image, searches || !settings.get("model.architecture").is_null()).name);
  fill_in_model_rates(settings);
  settings.fill_in("model.norm_group", settings.get("batch_size"));
  apply_scratch_recipe(settings, data, image);
  resolve_optimizer(settings);
  if (settings.get("schedule.name") == "lr_finder") settings.set("steps_per_eval", 0);
  return RunConfig(std::move(settings), image);
}

}  // namespace gradus
