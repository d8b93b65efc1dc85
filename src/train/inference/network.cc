#include "train/inference/network.h"

#include "train/step/freezing.h"
#include "train/step/objective.h"

namespace gradus {

Network::Network(const RunConfig& config, const Dataset& data, Mode mode, const Ranks& ranks)
    : resources(resources_of(cpus_of(config, ranks).threads, ranks)),
      bad_files(config, data, ranks),
      split(mode == Mode::training ? data.train : data.validation),
      loader(
          split, data.image,
          bad_files.watching(mode == Mode::training ? training_batches(config) : validation_batches(config)),
          *resources.pool),
      scope(hooked_scope(graph, {.training = mode == Mode::training}, Freezing(config).hooks())),
      images(graph.placeholder("image",
                               {f32, {kBatch, loader.image()[0], loader.image()[1], loader.image()[2]}})),
      present(graph.placeholder("present", {f32, {kBatch}})),
      logits(on_whole_batches(present,
                              [&] {
                                const Value built = logits_of(config, scope, images);
                                meter = StatisticsMeter(scope, images, present);
                                return built;
                              })),
      batch_size(examples_that_fit(config, loader, images, logits, weights_of(scope), resources,
                                   mode == Mode::evaluation, ranks)),
      session(graph, open_backend(config, resources)) {}

}  // namespace gradus
