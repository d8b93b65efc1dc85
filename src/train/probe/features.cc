#include "train/probe/features.h"

#include <utility>

#include "base/digest.h"
#include "base/environment.h"
#include "base/messages.h"
#include "base/signals.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "nn/scope.h"
#include "train/step/batches.h"

namespace gradus {
namespace {

/// Raise it when the same picture, weights and settings come to give other features.
constexpr int kFeatureFormat = 2;

/// A hash of all that features depend on, but for the picture.
std::string cache_key(const RunConfig& config, const Dataset& data, InferenceModel& network,
                      const LinearHead& head) {
  const ModelConfig& model = config.model;
  const Json settings{kFeatureFormat,
                      model.name,
                      model.pooling.value_or("token"),
                      model.norm_epsilon,
                      model.algebra,
                      model.algebra_span,
                      model.algebra_blocks.value_or(0),
                      model.to_algebra,
                      model.from_algebra,
                      model.algebra_norm.value_or(""),
                      config.precision,
                      data.image,
                      config.image,
                      config.data.pixel_range,
                      nlohmann::json(config.data.val_transforms).dump()};
  ContentHash hash;
  hash.add(settings.dump());
  for (const Variable weight : weights_of(network.scope)) {
    if (weight.is(head.weight) || weight.is(head.bias) || weight.dtype() != f32) continue;
    hash.add(weight.name() + to_string(weight.type()));
    hash.add(bytes_of(network.session().read(weight).bytes()));
  }
  return fmt::format("{:016x}", hash.value());
}

fs::path cache_root(const RunConfig& config) {
  fs::path root = cache_home() / "gradus" / "features";
  try {
    make_writable_folder(root);
    return root;
  } catch (const Error&) {
    print_warning(
        fmt::format("{} cannot be written, so features are cached in the run's folder", root.string()),
        "set XDG_CACHE_HOME to a folder that can");
    return fs::path(config.run_dir) / "features";
  }
}

void show_pass(int64_t done, int64_t total, double seconds) {
  show_status(
      fmt::format("features: picture {} of {}, {} left", with_commas(done), with_commas(total),
                  rough_duration(seconds * static_cast<double>(total - done) / static_cast<double>(done))));
}

}  // namespace

void Features::read(int64_t first, std::span<float> features) const {
  const int64_t end = first + std::ssize(features) / width();
  for (int64_t i = first, count = 1; i < end; i += std::exchange(count, 1)) {
    if (!has(i)) continue;
    while (i + count < end && rows[i + count] == rows[i] + count) ++count;
    cache.read(rows[i], features.subspan((i - first) * width(), count * width()));
  }
}

FeaturePass::FeaturePass(const RunConfig& config, const Dataset& data, InferenceModel& network,
                         const LinearHead& head, const Ranks& ranks)
    : config_(config),
      data_(data),
      network_(network),
      features_(head.features),
      ranks_(ranks),
      bad_files_(config, data, ranks) {
  if (ranks.leads())
    cache_.emplace(cache_root(config), cache_key(config, data, network, head), features_.dim(1));
}

std::string FeaturePass::compute(Loader& loader, const Part& part) {
  if (part.count <= 0) return "";
  const Batch& batch = loader.load(0, part.first, part.count);
  const Tensor features = network_.run({{network_.images, batch.images}}, {features_})[0];
  if (!is_finite(features))
    throw error(config_.place("model.weights"), "give features that are not finite")
        .fix("use the transforms that the weights were trained with");
  const Split& split = loader.split();
  std::string rows;
  for (int64_t slot = 0; slot < part.count; ++slot) {
    const int64_t index = part.first + slot;
    const std::span<const float> is_present = batch.present.values().subspan(slot, 1);
    // The features of other content would stay under this digest for good.
    if (is_present[0] != 0 && split.digest(index) != split.digests[index])
      throw error(split.name_of(index), "has changed since the run began").fix("run the command again");
    rows += bytes_of(is_present);
    rows += bytes_of(features.values().subspan(slot * features_.dim(1), features_.dim(1)));
  }
  return rows;
}

std::optional<Features> FeaturePass::features_of(const Split& split) {
  std::vector<int64_t> rows = cache_ ? cache_->find(split.digests) : std::vector<int64_t>();
  std::vector<int64_t> missing;
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    if (rows[i] < 0) missing.push_back(i);
  }
  missing = from_bytes<int64_t>(ranks_.from_leader(std::string(bytes_of(missing))));

  const int64_t total = std::ssize(missing);
  const int64_t batch = ranks_.least(network_.batch_size());
  const int64_t width = features_.dim(1);
  Loader::Options options = bad_files_.watching(validation_batches(config_));
  options.target_width = 0;
  std::optional<Loader> loader;
  if (total > 0) loader.emplace(subset(split, missing), data_.image, std::move(options), network_.pool());
  const Stopwatch watch;
  for (int64_t done = 0; loader && done < total;) {
    if (ranks_.agree_to_stop()) throw Stopped();
    const int64_t first = done + ranks_.rank() * batch;
    const std::vector<std::string> shards =
        ranks_.all()->gather(compute(*loader, {first, std::min(batch, total - first)}));
    bad_files_.collect();
    const std::vector<float> results = from_bytes<float>(join(shards, ""));
    for (auto row = results.begin(); row != results.end(); row += 1 + width, ++done) {
      if (!cache_ || *row == 0) continue;
      rows[missing[done]] = cache_->add(split.digests[missing[done]], std::span(row + 1, width));
      ++computed;
    }
    if (cache_) show_pass(done, total, watch.seconds());
  }
  if (!cache_) return std::nullopt;
  show_status("");
  return Features{split, *cache_, std::move(rows)};
}

void FeaturePass::trim_cache() const {
  if (cache_) cache_->trim(parse_bytes(config_.probe.cache_limit).value_or(0));
}

}  // namespace gradus
