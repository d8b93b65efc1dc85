// libFuzzer's entry points; scripts/fuzz.sh runs them. A file must be read or refused with an Error.
// Any other exception, a broken expectation and a sanitizer's report are findings.
#include <zlib.h>

#include <cstdlib>

#include "base/digest.h"
#include "base/error.h"
#include "base/shape.h"
#include "base/table.h"
#include "base/text.h"
#include "data/example_list.h"
#include "data/sources/sources.h"
#include "data/transforms.h"
#include "formats/idx.h"
#include "formats/safetensors.h"
#include "formats/tensorboard/event_files.h"
#include "formats/text_file.h"
#include "formats/tfrecord.h"
#include "models/recording.h"
#include "settings/budget.h"
#include "settings/flax_config.h"
#include "settings/hub/config.h"
#include "settings/reader.h"
#include "settings/upstride/translation.h"
#include "targets.h"
#include "train/search/alpha_file.h"
#include "train/search/latency_file.h"
#include "train/storage/confidence.h"
#include "train/storage/progress.h"

namespace gradus {
namespace {

using namespace std::string_literals;
/// A mutation never mends a checksum. So each part that a "|" ends is framed, and the rest follows as it is.
std::string as_records(std::string_view input) {
  std::string content;
  while (input.find('|') != std::string_view::npos) content += frame_record(take_part(input));
  return content.append(input);
}

void fuzz_idx(std::string_view input) {
  const ByteArray array = read_idx(as_file(input));
  expect(element_count(array.shape) == std::ssize(array.values), "the values fill the shape");
}

Seeds idx_seeds() {
  const std::string plain = "\0\0\x08\x02\0\0\0\x02\0\0\0\x03uvwxyz"s;
  gzFile packed = gzopen(scratch_file().c_str(), "wb");
  gzwrite(packed, plain.data(), plain.size());
  gzclose(packed);
  return {plain, read_file(scratch_file())};
}

/// A mutation rarely mends a length. So an input may also be a header, a line break and the data.
void fuzz_safetensors(std::string_view input) {
  std::string content(input);
  if (const uint64_t length = content.find('\n'); content.starts_with('{') && length != std::string::npos)
    content.erase(length, 1).insert(0, reinterpret_cast<const char*>(&length), sizeof(length));
  SafetensorsFile file(as_file(content));
  for (const auto& [name, entry] : file.entries()) {
    expect(file.read(name).shape() == entry.shape, "a tensor has its header's shape");
    std::vector<double> sums(element_count(entry.shape));
    file.add_to(sums, name);
  }
  file.verify_checksum();
}

Seeds safetensors_seeds() {
  const auto as_stored = [](const char* name, const Tensor& tensor) {
    return stored(name, tensor.type(), [=] { return tensor; });
  };
  write_safetensors(scratch_file(), {as_stored("w", Tensor::of({1, 2, 3, 4}, {2, 2})), as_stored("n", 5)},
                    {{"k", "v"}}, Checksum::yes);
  Seeds seeds{read_file(scratch_file())};
  for (const auto& [dtype, count] :
       std::map<std::string, int>{{"F64", 1}, {"I64", 1}, {"I32", 2}, {"F16", 4}, {"BF16", 4}, {"U8", 8}}) {
    seeds.push_back(
        fmt::format(R"({{"x":{{"dtype":"{}","shape":[1,{}],"data_offsets":[0,8]}}}})", dtype, count) +
        "\n12345678");
  }
  return seeds;
}

void fuzz_events(std::string_view input) {
  const std::string content = as_records(input);
  const fs::path file = as_file(content);
  remove_events_after(file.parent_path(), 5);
  if (!fs::exists(file)) return;
  expect(content.starts_with(read_file(file)), "what stays is a beginning of the file");
  RecordReader reader(file);
  while (reader.next()) {
  }
  expect(reader.position() == reader.size(), "what stays is sound");
}

Seeds event_seeds() {
  // Field 2 (0x10) is the step. Fields 4 (0x22) and 5 (0x2A) hold a node and a scalar, each named "x".
  const std::string graph = "\x22\x05\x0A\x03\x0A\x01x";
  const std::string scalar = "\x10\x01\x2A\x0A\x0A\x08\x0A\x01x\x15\0\0\x80\x3F"s;
  return {graph + "|" + scalar + "|\x10\x09|", frame_record(graph) + frame_record(scalar)};
}

/// Fields 1 (0x0A) and 2 (0x12) of an entry are its key and its feature: bytes, or in field 3 (0x1A) numbers.
constexpr const char* kExample =
    "\x0A\x20\x0A\x0E\x0A\x05image\x12\x05\x0A\x03\x0A\x01x\x0A\x0E\x0A\x05label\x12\x05\x1A\x03\x0A\x01\x01";

/// The input is the description, a "|" and the records. A description with a slash could lead out of the
/// folder.
bool store_record_folder(std::string_view input, const char* description, const char* shard) {
  const std::string_view text = take_part(input);
  as_file(text, description);
  as_file(as_records(input), shard);
  return text.find_first_of("/\\") == std::string_view::npos;
}

void fuzz_upstride(std::string_view input) {
  if (store_record_folder(input, "dataset_info.yaml", "r"))
    expect_sound_data(read_upstride_folder(scratch_file().parent_path(), {}));
}

Seeds upstride_seeds() {
  return {
      "class_names: [a, b]\nsplits:\n  train: {tfrecord_files: [r]}\n  test:\n    tfrecord_files:\n    - r\n|"s +
      kExample + "|"};
}

/// The input starts with features.json and a "|".
void fuzz_tfds(std::string_view input) {
  as_file(take_part(input), "features.json");
  if (store_record_folder(input, "dataset_info.json", "d-train.tfrecord-00000-of-00001"))
    expect_sound_data(read_tfds_folder(scratch_file().parent_path(), {}));
}

Seeds tfds_seeds() {
  const std::string features =
      R"({"featuresDict":{"features":{"label":{"classLabel":{"numClasses":"2"}}}}}|)";
  return {
      features + R"({"name":"d","fileFormat":"tfrecord","splits":[{"name":"train","shardLengths":["1"]}],)" +
          R"("supervisedKeys":{"tuple":{"items":[{"featureKey":"image"},{"featureKey":"label"}]}}}|)" +
          kExample + "|",
      features +
          R"({"name":"d","supervisedKeys":{"input":"image","output":"label"},"splits":[{"name":"train",)" +
          R"("numShards":1,"filepathTemplate":"d-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"}]}|)" + kExample + "|"};
}

void fuzz_examples(std::string_view input) {
  const ExampleList list(input, "examples.bin");
  const Split split{.labels = {0, 1}, .digests = {1, 2}};
  expect(list.find_trained(split, true).size() == 2, "each example gets an answer");
}

Seeds examples_seeds() {
  return {std::string(bytes_of(std::array<int64_t, 8>{1, 2, 3, 0, 2, 2, 3, 1L << 32}))};
}

void fuzz_slice(std::string_view input) {
  const std::optional<SplitChoice> choice = SplitChoice::parse(input);
  if (!choice) return;
  const auto [first, end] = choice->range(100);
  expect(first >= 0 && first <= 100 && end >= 0 && end <= 100, "a slice lies within its split");
}

Seeds slice_seeds() { return {"train[:80.5%]", "test[ -10 : 90 ]"}; }

void fuzz_flax(std::string_view input) {
  expect(parse_flax_config(decode_text(input, "config.py"), "config.py").items.size() % 2 == 0,
         "each key has a value");
}

Seeds flax_seeds() {
  return {
      "'''A config.'''\nimport x\ndef get_config():\n  config = x.ConfigDict()  # All.\n"
      "  config.rate = 1e-3\n  config.a.b = (1, [\"c\\n\", None],\n    {'d': -2_0})\n  return config\n"};
}

void fuzz_budget(std::string_view input) {
  const std::optional<Budget> budget = Budget::parse(input);
  if (!budget) return;
  expect(budget->amount > 0, "a budget is above 0");
  expect(!budget->to_text().starts_with('-'), "a budget is shown as above 0");
}

Seeds budget_seeds() { return {"2.5ms", "20 MFLOPs", "5e2K parameters"}; }

/// A setting may name a file, which is then read. With these it could be any, such as a terminal.
bool may_lead_away(std::string_view input) { return input.find_first_of("/\\~") != std::string_view::npos; }

void expect_sound(SettingsReader& reader) {
  const Settings settings = reader.finish();
  SettingsReader again;
  try {
    again.read_text(settings.to_yaml(), "config.yaml");
  } catch (const Error& refusal) {
    throw std::logic_error(refusal.what());
  }
  expect(again.finish().to_json() == settings.to_json(), "a run's config.yaml reads back as the same");
  if (const auto transforms = settings.find<Json>("data.train_transforms"))
    expect(element_count(transformed_shape(parse_transforms(*transforms, ""), {9, 7, 3})) > 0,
           "pixels are left");
}

void fuzz_config(std::string_view input) {
  if (may_lead_away(input)) return;
  SettingsReader reader;
  reader.read_file(as_file(input, "a.yaml"));
  expect_sound(reader);
}

Seeds config_seeds() {
  return {"memory_limit: 1.5 GiB\ndevice: gpu:1\nseed: 1_000\nmodel: {name: resnet20, input_size: [8, 6]}\n",
          "optimizer:\n  learning_rate: 1e-3\n  nesterov: yes\nmodel.architecture: {a: 8}\nrun_dir: 'x: y'\n",
          "data:\n  train_transforms:\n  - pad: 4\n  - flip\n  - {random_crop: [5, 6]}\n  - resize: 4\n"
          "  - random_resized_crop: {size: 3, scale: [0.1, 1], filter: bicubic}\n"};
}

/// The input is a key, a "|" and its value.
void fuzz_option(std::string_view input) {
  if (may_lead_away(input)) return;
  const std::string key(take_part(input));
  SettingsReader reader;
  reader.read_override(key, std::string(input));
  expect_sound(reader);
}

Seeds option_seeds() {
  Seeds seeds{"memory_limit|2g", "model|{input_size: 8}", "data.train_transforms|[flip, {center_crop: 4}]",
              "data.ignore|[*.png, 'a b']", "data.pixel_range|[-1, 4e3]"};
  for (const Setting& setting : setting_table())
    seeds.push_back(fmt::format("{}|{}", setting.name, to_flow_yaml(Settings().get(setting.name))));
  return seeds;
}

void fuzz_upstride_config(std::string_view input) {
  if (may_lead_away(input)) return;
  upstride::Config config;
  config.read_file(as_file(input, "a.yml"));
  SettingsReader reader;
  upstride::read_config(reader, std::move(config));
  expect_sound(reader);
}

Seeds upstride_config_seeds() {
  return {
      "model: {name: ResNet20CIFAR, input_size: [32, 32, 3], num_classes: 10, factor: 2}\nnum_epochs: 9\n"
      "checkpoint_dir: c\nlog_dir: l\ndataloader:\n  name: cifar10\n  batch_size: 8\n"
      "  train_list: [Translate, RandomHorizontalFlip, Normalize]\n  val_list: [Normalize]\n"
      "  Translate: {width_shift_range: 0.1}\noptimizer:\n  <<: {name: sgd_nesterov, lr: 0.1}\n"
      "  lr_decay_strategy: {activate: true, lr_params: {strategy: cosine_decay}}\n"};
}

void fuzz_hub_config(std::string_view input) {
  Settings settings;
  fs::path file = as_file(input);  // It also serves as the preprocessor's config.
  HubConfig::read(file, [&] { return file; }).fill_in(settings, 3);
  for (const char* name : {"data.train_transforms", "data.val_transforms"})
    transformed_shape(parse_transforms(settings.get(name), name), {9, 7, 3});
}

Seeds hub_config_seeds() {
  return {
      R"({"architecture": "resnet18", "pretrained_cfg": {"input_size": [3, 32, 32], "crop_pct": 0.9, )"
      R"("interpolation": "bilinear", "mean": [0.4, 0.5, 0.6], "std": [0.2, 0.3, 0.4]}})",
      R"({"model_type": "dinov2", "hidden_size": 384, "size": {"shortest_edge": 256}, "do_center_crop": true, )"
      R"("crop_size": {"height": 224, "width": 224}, "image_mean": [0.5], "image_std": [0.5]})",
      R"({"model_type": "resnet", "depths": [3, 4, 6, 3], "size": 224, "image_mean": [0.5], "image_std": [0.5]})"};
}

const SearchSpace& small_space() {
  static const SearchSpace kSpace(census_of(*find_named(models(), "mnist_cnn"), {8, 8, 1}, {}).parts, true);
  return kSpace;
}

void fuzz_latencies(std::string_view input) {
  const CostTable table = read_latencies(as_file(input), small_space(), "n");
  const CostTable again = parse_latencies(latency_text(table, small_space(), "n"), "", small_space(), "n");
  expect(again.parts == table.parts && again.rest == table.rest, "a table reads back as the same");
}

Seeds latency_seeds() {
  return {latency_text(CostTable::counted(small_space(), {}, {}, &Census::flops), small_space(), "n")};
}

void fuzz_alphas(std::string_view input) {
  for (const auto& [epoch, alphas] : read_alphas(as_file(input), small_space())) {
    expect(alphas.size() == small_space().masks.size(), "each mask has alphas");
    for (size_t i = 0; i < alphas.size(); ++i)
      expect(alphas[i].size() == small_space().masks[i].widths.size(), "each width has an alpha");
  }
}

Seeds alpha_seeds() {
  Alphas alphas;
  for (const auto& mask : small_space().masks) alphas.emplace_back(mask.widths.size(), 0.5F);
  write_alphas(scratch_file(), small_space(), {{1, alphas}});
  return {read_file(scratch_file())};
}

void fuzz_summary(std::string_view input) {
  Metadata metadata{{"feature_summary", std::string(input)}};
  const Confidence confidence = Confidence::from(metadata, "fuzz");
  expect(confidence.summary.directions().size() % confidence.summary.width == 0, "a summary has whole rows");
  confidence.write_to(metadata);
  expect(Confidence::from(metadata, "fuzz").summary.prototypes == confidence.summary.prototypes,
         "a summary reads back as the same");
}

Seeds summary_seeds() {
  Metadata metadata;
  Confidence{.summary = {2, {1, -2, 3, 4}, 0.5}}.write_to(metadata);
  return {metadata.at("feature_summary")};
}

void fuzz_progress(std::string_view input) {
  const std::optional<Progress> progress = Progress::from_text(std::string(input));
  if (!progress) return;
  const std::optional<Progress> again = Progress::from_text(progress->to_text());
  expect(again && again->to_text() == progress->to_text(), "progress reads back as the same");
}

Seeds progress_seeds() {
  Progress progress;
  progress.step = progress.threads = 1;
  progress.sweep.rates = progress.sweep.losses = {0.5};
  return {progress.to_text()};
}

Value images_of(const Graph& graph) { return graph.placeholder("image", {f32, {kBatch, 5, 6, 2}}); }

void fuzz_recording(std::string_view input) {
  const Graph graph;
  expect(recorded_image(std::string(input)).size() == 3, "an image has three axes");
  expect(replay(std::string(input), Scope(graph), images_of(graph)).graph() == graph,
         "it builds in the graph");
}

Seeds recording_seeds() {
  const Graph graph;
  const Scope scope(graph);
  const Value images = images_of(graph);
  Value x = conv2d(scope["conv"], slice(images, {{}, {.step = -1}, {1}}), {.channels = 4, .kernel = 3});
  x = avg_pool(max_pool(where(less(x, 0), zeros_like(x), transpose(x, {0, 2, 1, 3})), {2, 1, 1}));
  return {record(scope, images, dense(scope["fc"], global_avg_pool(x), {.features = 3}))};
}

constexpr auto kTargets =
    std::to_array<Target>({{"idx", fuzz_idx, idx_seeds},
                           {"safetensors", fuzz_safetensors, safetensors_seeds},
                           {"events", fuzz_events, event_seeds},
                           {"upstride", fuzz_upstride, upstride_seeds},
                           {"tfds", fuzz_tfds, tfds_seeds},
                           {"slice", fuzz_slice, slice_seeds},
                           {"flax", fuzz_flax, flax_seeds},
                           {"config", fuzz_config, config_seeds},
                           {"option", fuzz_option, option_seeds},
                           {"upstride_config", fuzz_upstride_config, upstride_config_seeds},
                           {"hub_config", fuzz_hub_config, hub_config_seeds},
                           {"latencies", fuzz_latencies, latency_seeds},
                           {"alphas", fuzz_alphas, alpha_seeds},
                           {"progress", fuzz_progress, progress_seeds},
                           {"summary", fuzz_summary, summary_seeds},
                           {"budget", fuzz_budget, budget_seeds},
                           {"recording", fuzz_recording, recording_seeds},
                           {"examples", fuzz_examples, examples_seeds}});

const Target* target = nullptr;

/// The last argument is a corpus folder or a file in one. The folder's name chooses the reader.
void choose_target(const fs::path& argument) {
  const fs::path corpus = fs::is_regular_file(argument) ? argument.parent_path() : argument;
  static std::vector<Target> all(kTargets.begin(), kTargets.end());
  for (const std::vector<Target>& more : {layout_targets(), picture_targets(), request_targets()})
    all.insert(all.end(), more.begin(), more.end());
  target = find_named(all, corpus.filename().string());
  if (target == nullptr) {
    fmt::println(stderr, "error: {} is not named one of {}", corpus.string(), join(names_of(all)));
    std::exit(2);
  }
  fs::create_directories(corpus);
  for (const std::string& seed : target->seeds()) write_file(corpus / sha256(seed), seed);
}

}  // namespace
}  // namespace gradus

// NOLINTBEGIN(readability-identifier-naming,readability-non-const-parameter): libFuzzer declares these.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  gradus::choose_target((*argv)[*argc - 1]);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    gradus::target->read({reinterpret_cast<const char*>(data), size});
  } catch (const gradus::Error& refusal) {
    gradus::expect(gradus::is_utf8(refusal.what()), "a message is text");
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming,readability-non-const-parameter)
