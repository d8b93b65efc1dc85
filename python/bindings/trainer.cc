#include "formats/json_line.h"
#include "interpreter.h"
#include "models/own_model.h"
#include "request.h"
#include "train/averaging/average.h"
#include "train/check.h"
#include "train/inference/evaluation.h"
#include "train/storage/run_result.h"
#include "train/train.h"

namespace gradus::python {
namespace {

using OwnModel = std::optional<std::pair<std::string, nb::callable>>;

SettingsReader read_with_model(const Request& request, const OwnModel& model) {
  SettingsReader reader = request.read();
  if (!model) return reader;
  const auto function = [&build = model->second](const Scope& scope, Value images, int64_t classes) {
    const nb::gil_scoped_acquire locked;
    return nb::cast<Value>(build(Scope(scope), Value(images), classes));
  };
  reader.use_model(std::make_shared<Model>(own_model(model->first, function)));
  return reader;
}

/// As JSON, and the sheet of samples.
std::pair<std::string, nb::bytes> check_run(const Request& request, const Arrays* arrays,
                                            const OwnModel& model) {
  Checkup result;
  Interpreter().run([&] {
    SettingsReader reader = read_with_model(request, model);
    const Settings settings = reader.finish();
    const std::optional<Dataset> data = read(arrays);
    result = check(settings, reader.notes(), data ? &*data : nullptr);
  });
  return {as_line(checkup_as_json(result)), nb::bytes(result.sheet.data(), result.sheet.size())};
}

/// As JSON. It is empty for a run that has not finished, or had nothing to score.
std::string scores_of_run(const fs::path& folder) {
  Json fields = Json::object();
  if (const std::optional<RunResult> result = RunResult::read({folder}); result && result->examples > 0) {
    fields = {{"examples", result->examples},
              {"correct", result->correct},
              {"is_cross_validated", result->is_cross_validated},
              {"test_augmentation", result->is_augmented}};
    add_estimate(fields, "accuracy", proportion(result->correct, result->examples));
    if (result->mean_average_precision) fields["mean_average_precision"] = *result->mean_average_precision;
  }
  return as_line(fields);
}

fs::path train_run(const Request& request, const Arrays* arrays, const OwnModel& model,
                   const nb::callable& on_epoch) {
  Interpreter python;
  TrainOptions options{.on_epoch = [&](int64_t epoch, int64_t step, const Json& metrics) {
    python.call_python([&] { on_epoch(epoch, step, metrics.dump()); });
  }};
  fs::path folder;
  python.run([&] {
    SettingsReader reader = read_with_model(request, model);
    const Settings settings = reader.finish();
    const std::optional<Dataset> data = read(arrays);
    options.arrays = data ? &*data : nullptr;
    options.notes = reader.notes();
    folder = train(settings, options);
  });
  return folder;
}

fs::path average_files(const std::vector<fs::path>& inputs, std::optional<int64_t> last,
                       std::optional<int64_t> best, const Texts& ignored,
                       const std::optional<std::string>& output, const Request* recomputing,
                       const Arrays* arrays, int64_t max_batches) {
  fs::path written;
  Interpreter().run([&] {
    const std::optional<Dataset> data = read(arrays);
    AverageOptions options{last, best, ignored, output, nullptr, max_batches, data ? &*data : nullptr};
    if (recomputing != nullptr)
      options.recompute_with = [&](SettingsReader reader) {
        return recomputing->read(std::move(reader)).finish();
      };
    written = average(inputs, options);
  });
  return written;
}

}  // namespace

void bind_trainer(nb::module_& module) {
  const auto given = nb::arg();
  const auto or_none = nb::arg().none();
  nb::class_<Request>(module, "Request")
      .def(nb::init<decltype(Request::configs), decltype(Request::overrides)>());
  nb::class_<Arrays>(module, "Arrays")
      .def(nb::init<Examples, std::optional<Examples>, Texts>(), given, or_none, given);
  module.def("train", train_run, given, or_none, or_none, given);
  module.def("average", average_files, given, or_none, or_none, given, or_none, or_none, or_none, given);
  module.def("check", check_run, given, or_none, or_none);
  module.def("scores_of_run", scores_of_run);
}

}  // namespace gradus::python
