#include "base/shape.h"
#include "formats/json_line.h"
#include "interpreter.h"
#include "request.h"
#include "train/exporting/request.h"
#include "train/inference/evaluation.h"
#include "train/inference/prediction.h"
#include "train/resolve/resolve.h"

namespace gradus::python {
namespace {

void open_predictor(Predictor* self, const fs::path& path, const std::string& use, const Request& request) {
  bool is_open = false;
  try {
    Interpreter().run([&] {
      SavedModel model = open_model(path, use);
      Settings settings = request.read(settings_of(model.file)).finish();
      new (self) Predictor(std::move(model), std::move(settings));
      is_open = true;
    });
  } catch (...) {  // An interrupt is raised after the work has ended.
    if (is_open) self->~Predictor();
    throw;
  }
}

/// A row for each image: its features, or else its probabilities.
template <class Images>
Numbers rows_of(Predictor& predictor, const Images& images, int64_t count, bool embeds) {
  const int64_t width = embeds ? predictor.feature_width() : std::ssize(predictor.classes());
  const Tensor table({f32, {count, width}});
  Interpreter().run([&] {
    predictor.predict(images, [&](const Prediction& one) {
      if (stop_requested()) throw Stopped();
      if (one.probabilities.empty()) throw Error("predict", one.fault).fix("repair it, or leave it out");
      float* row = &table.values()[one.index * width];
      if (embeds) {
        std::ranges::copy(one.features, row);
      } else {
        std::ranges::transform(one.probabilities, row,
                               [](double share) { return static_cast<float>(share); });
      }
    });
  });
  return array_of(table);
}

Numbers rows_of_bytes(Predictor& predictor, const std::vector<nb::bytes>& files, int64_t first, bool embeds) {
  std::vector<EncodedPicture> pictures;
  for (const nb::bytes& file : files)
    pictures.push_back({fmt::format("the bytes at index {}", first++), {file.c_str(), file.size()}});
  return rows_of(predictor, std::span<const EncodedPicture>(pictures), std::ssize(files), embeds);
}

std::string evaluate_model(Predictor& predictor, const Request& request, const Arrays* arrays) {
  std::string scores;
  Interpreter().run([&] {
    SavedModel& model = predictor.saved();
    const std::optional<Dataset> data = read(arrays);
    scores = as_line(scores_as_json(
        evaluate(model, request.read(settings_of(model.file)).finish(), {}, data ? &*data : nullptr),
        model.file.path().string()));
  });
  return scores;
}

fs::path export_model(Predictor& predictor, const Request& request, const Arrays* arrays,
                      const fs::path& input, const std::string& use, const std::optional<std::string>& output,
                      const std::optional<std::string>& format, const std::optional<std::string>& precision,
                      bool is_signed) {
  fs::path written;
  Interpreter().run([&] {
    SavedModel& model = predictor.saved();
    const std::optional<Dataset> data = read(arrays);
    written =
        ExportRequest{input, use, output, format, precision, is_signed, data ? &*data : nullptr}.carry_out(
            model, request.read(settings_of(model.file)).finish());
  });
  return written;
}

std::vector<fs::path> list_pictures(const fs::path& path) {
  Texts pictures;
  Interpreter().run([&] { pictures = pictures_in({path.string()}); });
  return {pictures.begin(), pictures.end()};
}

}  // namespace

void bind_predictor(nb::module_& module) {
  const auto given = nb::arg();
  const auto or_none = nb::arg().none();
  module.def("pictures_in", list_pictures);
  nb::class_<Predictor>(module, "Predictor")
      .def("__init__", open_predictor)
      .def("classes", &Predictor::classes)
      .def("thresholds", &Predictor::thresholds)
      .def("pixel_range", &Predictor::pixel_range)
      .def("channels", &Predictor::channels)
      .def("feature_width", &Predictor::feature_width)
      .def("rows_of_files",
           [](Predictor& self, const std::vector<fs::path>& files, bool embeds) {
             return rows_of(self, Texts(files.begin(), files.end()), std::ssize(files), embeds);
           })
      .def("rows_of_bytes", rows_of_bytes)
      .def("rows_of_array",
           [](Predictor& self, const Array& images, bool embeds) {
             return rows_of(self, images_of(images), shape_of(images).at(0), embeds);
           })
      .def("evaluate", evaluate_model, given, or_none)
      .def("export", export_model, given, or_none, given, given, or_none, or_none, or_none, given);
}

}  // namespace gradus::python
