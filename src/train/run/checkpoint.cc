#include "train/run/checkpoint.h"

#include <algorithm>
#include <cmath>

#include "train/run/statistics.h"
#include "train/storage/weights.h"

// The sums of a half-filled update are saved only while they are finite. Where they are missing, the update
// was going to be skipped, so they are restored as NaN and it still is. With several ranks, only rank 0 loads
// them.
namespace gradus {

void save_checkpoint(const fs::path& path, Experiment& experiment) {
  const Programs& programs = experiment.learner.programs();
  Session& session = experiment.learner.session();
  std::vector<Variable> variables = programs.weights;
  variables.insert(variables.end(), programs.state.begin(), programs.state.end());
  if (experiment.measured_at > 0 && has_measured_statistics(experiment))
    std::ranges::copy(programs.result.measured_variables(), std::back_inserter(variables));
  const std::vector<Variable>& accumulators = programs.training[experiment.position().phase].accumulators;
  if (!experiment.position().ends_update &&
      std::ranges::all_of(accumulators, [&](Variable sum) { return is_finite(session.read(sum)); }))
    variables.insert(variables.end(), accumulators.begin(), accumulators.end());
  save_variables(path, variables, session,
                 checkpoint_metadata(experiment.config, experiment.data, experiment.progress), Checksum::yes);
}

void restore_variables(ModelFile& checkpoint, Experiment& experiment) {
  const Programs& programs = experiment.learner.programs();
  Session& session = experiment.learner.session();
  load_weights(checkpoint, programs.weights, session);
  for (const Variable variable : programs.state)
    load_variable(checkpoint, variable.name(), variable, session);
  for (const Variable measured : programs.result.measured_variables()) {
    if (!checkpoint.entries().contains(measured.name())) break;
    load_variable(checkpoint, measured.name(), measured, session);
    experiment.measured_at = experiment.progress.step;
  }
  if (experiment.position().ends_update) return;
  for (const Variable sum : programs.training[experiment.position().phase].accumulators) {
    if (checkpoint.entries().contains(sum.name())) {
      load_variable(checkpoint, sum.name(), sum, session);
    } else {
      const Tensor lost(sum.type());
      std::ranges::fill(lost.values(), NAN);
      session.write(sum, lost);
    }
  }
}

int64_t checkpoint_bytes(const Experiment& experiment) {
  const Programs& programs = experiment.learner.programs();
  constexpr int64_t kHeaderEntry = 128;
  int64_t bytes = std::ssize(experiment.config.settings.to_yaml());
  const std::vector<Variable> measured = programs.result.measured_variables();
  for (const std::vector<Variable>* variables :
       {&programs.weights, &programs.state, &measured, &programs.training[0].accumulators}) {
    if (variables == &programs.training[0].accumulators && !programs.accumulates) continue;
    for (const Variable variable : *variables) bytes += kHeaderEntry + byte_count(variable.type());
  }
  return bytes;
}

}  // namespace gradus
