// Trains with the settings in a config file, and writes rank-N.json: the examples that this rank has loaded,
// and a digest of each of its variables at the end.

#include "base/digest.h"
#include "base/text.h"
#include "net/mpi/job.h"
#include "settings/reader.h"
#include "train/resolve/resolve.h"
#include "train/run/experiment.h"

namespace gradus {
namespace {

std::string digest(std::span<const std::byte> bytes) {
  return sha256({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

void dump(const char* config, const Ranks& ranks) {
  SettingsReader reader;
  reader.read_file(config);
  const Resolved resolved = resolve_dry_run(reader.finish());
  Experiment run(resolved.config, resolved.data, ranks);

  Json seen{{"examples", Json::array()}};
  const auto load = [&](const Position& at) -> const Batch& {
    const Batch& batch = run.loader_at(at).load(at.epoch, at.first, at.count);
    const size_t each = batch.images.bytes().size() / batch.size();
    for (int64_t i = 0; i < batch.size(); ++i) {
      seen["examples"].push_back({at.epoch, batch.keys.values<int32_t>()[2 * i + 1],
                                  digest(batch.images.bytes().subspan(i * each, each))});
    }
    return batch;
  };
  for (int64_t step = 0; step < run.timeline.steps(); step = run.timeline.at(step).step + 1)
    run.train(run.timeline.at(step), load);
  for (const std::vector<Variable>* variables : {&run.programs.weights, &run.programs.state}) {
    for (const Variable variable : *variables)
      seen["variables"][variable.name()] = digest(run.learner.session().read(variable).bytes());
  }
  write_file(fmt::format("rank-{}.json", ranks.rank()), seen.dump());
}

}  // namespace
}  // namespace gradus

int main(int /*count*/, char** arguments) {
  using namespace gradus;
  try {
    const Launch launch = Launch::from_environment();
    dump(arguments[1], launch.size == 1 ? Ranks() : Ranks(join_job(launch, {}, 60)));
    leave_job();
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "error: %s\n", failure.what());
    return 1;
  }
}
