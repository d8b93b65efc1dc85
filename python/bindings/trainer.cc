#include <nanobind/stl/filesystem.h>

#include "arrays.h"
#include "base/messages.h"
#include "interpreter.h"
#include "models/own_model.h"
#include "train/averaging/average.h"
#include "train/inference/prediction.h"
#include "train/resolve/resolve.h"
#include "train/train.h"

namespace gradus::python {
namespace {

using Texts = std::vector<std::string>;
using Examples = std::pair<Array, std::vector<int32_t>>;

/// What a command line would say.
struct Request {
  SettingsReader read(SettingsReader reader = {}) const {
    for (const fs::path& file : configs) reader.read_file(file);
    for (const auto& [key, value] : overrides) reader.read_override(key, value, "arguments");
    for (const std::string& warning : reader.warnings()) print_warning(warning);
    return reader;
  }

  std::vector<fs::path> configs;
  std::vector<std::pair<std::string, std::string>> overrides;
};

ImageArray images_of(const Array& array) {
  if (array.ndim() == 4 && array.dtype() == nb::dtype<uint8_t>())
    return {shape_of(array), std::span(static_cast<const uint8_t*>(array.data()), array.size())};
  if (array.ndim() == 4 && array.dtype() == nb::dtype<float>())
    return {shape_of(array), std::span(static_cast<const float*>(array.data()), array.size())};
  throw nb::type_error("expected four axes of uint8 or float32");
}

/// It keeps the arrays alive.
struct Arrays {
  Dataset read() const {
    const auto labelled = [](const Examples& some) {
      return LabelledImages{images_of(some.first), some.second};
    };
    return dataset_of(labelled(train), validation ? std::optional(labelled(*validation)) : std::nullopt,
                      classes);
  }

  Examples train;
  std::optional<Examples> validation;
  Texts classes;
};

std::optional<Dataset> read(const Arrays* arrays) {
  return arrays == nullptr ? std::nullopt : std::optional(arrays->read());
}

fs::path train_run(const Request& request, const Arrays* arrays,
                   const std::optional<std::pair<std::string, nb::callable>>& model,
                   const nb::callable& on_epoch) {
  Interpreter python;
  TrainOptions options{.on_epoch = [&](int64_t epoch, int64_t step, const Json& metrics) {
    python.call_python([&] { on_epoch(epoch, step, metrics.dump()); });
  }};
  fs::path folder;
  python.run([&] {
    SettingsReader reader = request.read();
    if (model) {
      const auto function = [&build = model->second](const Scope& scope, Value images, int64_t classes) {
        const nb::gil_scoped_acquire locked;
        return nb::cast<Value>(build(Scope(scope), Value(images), classes));
      };
      reader.use_model(std::make_shared<Model>(own_model(model->first, function)));
    }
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

void open_predictor(Predictor* self, const fs::path& path, const std::string& use, const Request& request) {
  std::optional<Predictor> predictor;
  Interpreter().run([&] {
    SavedModel model = open_model(path, use);
    Settings settings = request.read(settings_of(model.file)).finish();
    predictor.emplace(std::move(model), std::move(settings));
  });
  new (self) Predictor(std::move(predictor).value());  // NOLINT(bugprone-unchecked-optional-access)
}

template <class Images>
Numbers probabilities_of(Predictor& predictor, const Images& images, int64_t count) {
  const int64_t classes = std::ssize(predictor.classes());
  const Tensor table({f32, {count, classes}});
  Interpreter().run([&] {
    predictor.predict(images, [&](const Prediction& one) {
      if (one.probabilities.empty()) throw Error("predict", one.fault).fix("repair it, or leave it out");
      std::ranges::transform(one.probabilities, &table.values()[one.index * classes],
                             [](double share) { return static_cast<float>(share); });
    });
  });
  return array_of(table);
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
  nb::class_<Predictor>(module, "Predictor")
      .def("__init__", open_predictor)
      .def("classes", &Predictor::classes)
      .def("thresholds", &Predictor::thresholds)
      .def("pixel_range", &Predictor::pixel_range)
      .def("channels", &Predictor::channels)
      .def("predict_files",
           [](Predictor& self, const std::vector<fs::path>& files) {
             return probabilities_of(self, Texts(files.begin(), files.end()), std::ssize(files));
           })
      .def("predict_array", [](Predictor& self, const Array& images) {
        return probabilities_of(self, images_of(images), shape_of(images).at(0));
      });
}

}  // namespace gradus::python
