#pragma once

#include "backends/cpu/backend.h"
#include "train/step/memory_plan.h"
#include "train/step/norm_statistics.h"
#include "train/step/sharding.h"
#include "train/step/test_augmentation.h"
#include "train/storage/saved_model.h"

namespace gradus {

/// A model that only runs forward. It holds no optimizer and no gradients, and until it is loaded no weights.
class InferenceModel {
 public:
  enum class Norms : uint8_t {
    stored,    ///< Batch norm uses its statistics.
    measured,  ///< It measures each batch, which is one norm group, as in training.
  };

  explicit InferenceModel(const RunConfig& config, Norms norms = Norms::stored, Ranks ranks = {});

  /// Plans the memory for the loader's batches, and takes the leader's weights. It does neither again while
  /// its plan serves.
  void load(SavedModel& saved, const Loader& loader);
  /// The same, where `fill` writes the leader's weights. The plan leaves `other_bytes` free.
  void load(const std::function<void(Session&)>& fill, const Loader& loader, int64_t other_bytes);
  /// Takes the weights without a plan, unless it has them. That serves for one image at a time.
  void load(SavedModel& saved);
  /// The logits with any test-time augmentation. Each call builds them anew.
  Value answers() const { return answering_logits(config_, scope, images, logits); }
  /// [N, width]: what the classifier reads. Unset for a model that does not end in a dense layer.
  Value features() const;
  /// [N], as FeatureSummary gives it. Unset if the summary is empty, or is not of this model.
  Value unfamiliarity(const FeatureSummary& summary) const;
  /// The threads, which a loader shares.
  ThreadPool& pool();
  Session& session() { return *session_; }
  /// Each feed and each output has a row for each example, or an output is one number, their sum. A device
  /// that lacks the memory for a batch gets it in slices.
  std::vector<Tensor> run(const std::vector<Feed>& feeds, const Values& outputs);
  /// Lower than the setting where the memory limit asks for that.
  int64_t batch_size() const { return memory_.step_plan.micro_batch; }
  const MemoryPlan& memory() const { return memory_; }
  const BackendResources& resources() const { return resources_; }

  const Graph graph;
  const Scope scope;
  const Value images, present;  ///< As in a Batch.
  Value logits;
  Value l2_penalty;       ///< Unset where there is none.
  StatisticsMeter meter;  ///< With measured norms.

 private:
  std::vector<Tensor> run_in_slices(const std::vector<Feed>& feeds, const Values& outputs);

  RunConfig config_;
  Norms norms_;
  Ranks ranks_;
  BackendResources resources_;
  std::unique_ptr<Session> session_;
  int64_t planned_for_ = 0;  // So many examples.
  MemoryPlan memory_;
  int64_t slice_ = std::numeric_limits<int64_t>::max();  // The most examples that the device takes.
};

/// What a model gives for one example of a batch.
struct Output {
  bool is_present() const { return batch.present.values()[slot] != 0; }

  int64_t index = 0;  ///< In the split.
  const Batch& batch;
  int64_t slot = 0;
  std::span<const float> logits;
};

/// Takes a part of a loader's examples through a model, in order.
void for_each_output(Loader& loader, const Part& part, int64_t batch_size,
                     const std::function<Tensor(const Batch&)>& logits_of_batch,
                     const std::function<void(const Output&)>& take);

/// The names of the outputs: from data.classes, or else from the file, or else their numbers.
std::vector<std::string> classes_of(const ModelFile& file, const RunConfig& config);

}  // namespace gradus
