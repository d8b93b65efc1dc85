#include "train/storage/run_folder.h"

#include <algorithm>

#include "base/digest.h"
#include "base/host.h"
#include "base/text.h"
#include "data/digests.h"
#include "data/example_list.h"
#include "formats/json_reader.h"
#include "train/observers/upstride_layout.h"
#include "train/search/latency_file.h"
#include "train/search/search_settings.h"
#include "train/setup/model_settings.h"
#include "train/setup/pretrained.h"
#include "train/storage/checkpoint.h"

namespace gradus {
namespace {

constexpr std::string_view kChooseAnother = "choose another run_dir, or remove this one";
// The keys of run.json.
constexpr const char* kFingerprint = "data_fingerprint";
constexpr const char* kDataDigest = "data_digest";
constexpr const char* kWeightsDigest = "weights_digest";

/// Settings at their defaults stay out of the hash, so that a later release's new ones do not change it.
std::string default_folder(const Settings& settings, const Dataset& data) {
  Settings usual;
  usual.own_model = settings.own_model;
  usual.set("model.name", settings.get("model.name"));
  fill_in_model_rates(usual);
  usual.set("model.name", nullptr);
  std::string identity = fingerprint(data);
  for (const Setting& setting : setting_table()) {
    if (setting.kind != SettingKind::identity || settings.get(setting.name) == usual.get(setting.name))
      continue;
    identity += fmt::format("\n{}={}", setting.name, settings.get(setting.name).dump());
  }
  std::string name = fmt::format("{}-{:.40}", settings.get<std::string>("model.name"), printable(data.name));
  std::ranges::replace_if(
      name, [](char letter) { return letter == '/' || letter == '\\' || letter == ' '; }, '_');
  return fmt::format("runs/{}-{:.8}", name, sha256(identity));
}

Json marker_of(const RunFiles& files) {
  return path_exists(files.marker()) ? Json(parse_json(read_file(files.marker(), kLargestMarker))) : Json();
}

/// A digest that one side lacks is no difference: the first release wrote none, and a run that resumes can do
/// without its first weights.
bool differs(const Json& marker, const Json& contents, const char* key) {
  return marker.is_object() && marker.contains(key) && contents.contains(key) && marker[key] != contents[key];
}

/// Runs that differ only in the content of their files get a number after the name.
std::string folder_for(const std::string& name, const Json& contents) {
  const auto is_same = [&](const std::string& folder) {
    const Json marker = marker_of({folder});
    return !differs(marker, contents, kDataDigest) && !differs(marker, contents, kWeightsDigest);
  };
  std::vector<fs::path> folders = files_in(fs::path(name).parent_path());
  std::ranges::sort(folders);
  for (const fs::path& folder : folders) {
    if ((folder == name || folder.string().starts_with(name + "-")) && is_same(folder)) return folder;
  }
  std::string unused = name;
  for (int number = 2; path_exists(unused); ++number) unused = fmt::format("{}-{}", name, number);
  return unused;
}

void check_same_run(const fs::path& place, const Settings& saved, bool has_same_data,
                    const Settings& settings) {
  std::vector<std::string> differences;
  if (!has_same_data) differences.emplace_back("the data");
  for (std::string& setting : differences_between(saved, settings, SettingKind::identity))
    differences.push_back(std::move(setting));
  if (differences.empty()) return;
  std::string advice(
      has_upstride_layout(settings)
          ? "with --yaml_config choose another experiment_name; or else another run_dir and tensorboard.dir"
          : kChooseAnother);
  if (!has_same_data && differences.size() == 1 && path_exists(RunFiles{place}.examples()))
    advice += "; or, if pictures have gone or changed, restore them or add --data.skip_missing";
  throw error(place.string(), "holds a run that differs in {}", join(differences)).fix(advice);
}

void check_marked_folder(const RunFiles& files, const Settings& settings, const Json& contents) {
  const std::string marker = files.marker().string();
  const Json facts = marker_of(files);
  if (!facts.is_object() || !facts.contains("format"))
    throw error(marker, "was not written by gradus").fix(kChooseAnother);
  if (facts["format"] != kRunFormat) {
    throw error(marker, "has format {}, and this gradus reads format {}", facts["format"].dump(), kRunFormat)
        .fix("use a newer gradus");
  }
  const bool has_same_data =
      facts.value(kFingerprint, Json()) == contents[kFingerprint] && !differs(facts, contents, kDataDigest);
  check_same_run(files.folder, files.settings().value_or(settings), has_same_data, settings);
  if (!differs(facts, contents, kWeightsDigest)) return;
  throw error(files.folder.string(), "holds a run that differs in the content of model.weights")
      .fix(
          "choose another run_dir; or, to go on with that run, put its weights back or move the new ones "
          "away");
}

void check_unmarked_folder(const RunFiles& files, const Settings& settings) {
  const RunFiles inside{files.folder};
  std::vector<fs::path> written{files.config(),  files.classes(),     files.examples(),
                                files.metrics(), inside.exported(),   inside.exported_onnx(),
                                files.report(),  inside.tensorboard()};
  if (is_search(settings))
    written.insert(written.end(), {files.architecture(), files.latencies(), inside.alphas()});
  for (const fs::path& file : written) {
    if (!path_exists(file)) continue;
    throw error(files.folder.string(), "is no run folder, and a run would write over its {}",
                file.filename().string())
        .fix("choose another run_dir");
  }
  if (has_upstride_layout(settings) && path_exists(files.epoch_index())) {
    throw error(files.folder.string(), "holds TensorFlow's checkpoints, which gradus does not read")
        .fix("choose another run_dir, or with --yaml_config another experiment_name");
  }
}

/// A run has no claim on what lies in a folder outside its own, unless it has used that folder before.
void check_outer_folders(const RunFiles& files) {
  const Settings before = files.settings().value_or(Settings());
  const auto check = [&](const char* setting, const std::optional<fs::path>& folder,
                         std::initializer_list<const char*> names) {
    std::error_code missing;
    if (!folder || fs::equivalent(*folder, before.find<std::string>(setting).value_or(""), missing)) return;
    for (const char* name : names) {
      if (!path_exists(*folder / name)) continue;
      throw error(folder->string(), "holds the {} of another run, which this one would write over", name)
          .fix(fmt::format(
              "move it away, or choose another {}, or with --yaml_config another experiment_name", setting));
    }
  };
  check("tensorboard.dir", files.logs,
        {"conf.yml", "train", "validation", "metrics", "grads", "arch", "alpha.json"});
  check("export.dir", files.exports, {"model.safetensors", "model.onnx"});
}

void check_not_beyond(const ModelFile& file, int64_t steps) {
  if (file.step() <= steps) return;
  throw error(file.path().string(), "holds the weights of step {}, and this run ends at step {}", file.step(),
              steps)
      .fix("raise num_epochs or num_train_steps, or choose another run_dir");
}

void prepare_output(const fs::path& file) {
  if (is_folder(file) || !file.has_filename())
    throw error(file.string(), "is a folder").fix("give search.output the name of a file");
  make_writable_folder(fs::absolute(file).parent_path());
}

void check_room(const RunFiles& files, int64_t bytes) {
  try {
    AtomicFile(files.checkpoint_folder() / "checkpoint").reserve(bytes);
  } catch (const std::runtime_error& failure) {
    throw Error("run_dir", failure.what())
        .fix(fmt::format("make room for a checkpoint of {}, or choose another run_dir", in_mebibytes(bytes)));
  }
}

}  // namespace

RunFolder::RunFolder(Settings& settings, const Dataset& data)
    : marker_{
          {"format", kRunFormat}, {kFingerprint, fingerprint(data)}, {kDataDigest, content_digest(data)}} {
  if (const std::optional<std::string> digest = pretrained_digest(settings))
    marker_[kWeightsDigest] = *digest;
  if (settings.get("run_dir").is_null())
    settings.fill_in("run_dir", folder_for(default_folder(settings, data), marker_));
  const auto outer = [&](std::string_view name) {
    const auto folder = settings.find<std::string>(name);
    return folder ? std::optional(lasting(*folder)) : std::nullopt;
  };
  files_ = {lasting(settings.get<std::string>("run_dir")), outer("tensorboard.dir"), outer("export.dir")};
  if (!is_folder(files_.folder)) {
    check_outer_folders(files_);
    return;
  }
  lock_.emplace(files_.folder);
  path_exists(files_.marker()) ? check_marked_folder(files_, settings, marker_)
                               : check_unmarked_folder(files_, settings);
  check_outer_folders(files_);
  checkpoint_ = files_.newest_checkpoint();
  if (checkpoint_)
    check_same_run(checkpoint_->path(), checkpoint_->settings(),
                   marker_[kFingerprint] == checkpoint_->data_fingerprint(), settings);
}

void RunFolder::prepare(const Experiment& experiment) {
  if (checkpoint_) {
    check_not_beyond(*checkpoint_, experiment.timeline.steps());
  } else if (path_exists(experiment.search ? files_.architecture() : files_.exported())) {
    throw error(files_.folder.string(),
                "holds a finished run without its checkpoints, and a new start would write over it")
        .fix(
            "put the checkpoints back, or choose another run_dir and start from its export with "
            "model.weights");
  }
  checkpoint_.reset();  // An open file would keep its room on the disk once it is removed.

  if (const auto output = experiment.settings.find<std::string>("search.output"); output && experiment.search)
    prepare_output(*output);
  make_writable_folder(files_.folder);
  if (!lock_) {
    lock_.emplace(files_.folder);
    check_unmarked_folder(files_,
                          experiment.settings);  // Another process may have been here since the first look.
  }
  const fs::path results = experiment.search ? files_.folder : files_.export_folder();
  for (const fs::path& folder :
       {files_.folder, files_.checkpoint_folder(), results, files_.logs.value_or(files_.folder)}) {
    make_writable_folder(folder);
    remove_partial_files(folder);
  }
  check_room(files_, checkpoint_bytes(experiment));
  // Those beyond the one that is resumed are damaged, and must not count among the newest.
  for (const int64_t step : files_.checkpoint_steps()) {
    if (step > experiment.progress.step)
      fs::rename(files_.checkpoint(step), files_.checkpoint(step) += ".damaged");
  }

  if (!marker_.contains(kWeightsDigest)) {  // The weights have been downloaded since, or have gone.
    const Json before = marker_of(files_);
    if (before.contains(kWeightsDigest) && experiment.progress.step > 0) {
      marker_[kWeightsDigest] = before[kWeightsDigest];
    } else if (const std::optional<std::string> digest = pretrained_digest(experiment.settings)) {
      marker_[kWeightsDigest] = *digest;
    }
  }
  write_file(files_.marker(), marker_.dump() + "\n");
  ExampleList::write(files_.examples(), experiment.data);
  write_file(files_.config(), experiment.settings.to_yaml());
  write_file(files_.classes(), join(experiment.data.classes, "\n") + "\n");
  if (const auto& search = experiment.search; search && search->measure == "latency")
    write_file(files_.latencies(), latency_text(search->costs, search->space, search->network));
}

}  // namespace gradus
