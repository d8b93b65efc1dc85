#include "train/inference/network.h"

#include "train/step/freezing.h"
#include "train/step/objective.h"

namespace gradus {

Network::Network(const Settings& settings, const Dataset& data, Mode mode, const Ranks& ranks)
    : resources(resources_of(cpus_of(settings, ranks).threads, ranks)),
      bad_files(settings, data, ranks),
      split(mode == Mode::training ? data.train : data.validation),
      loader(split, data.image,
             bad_files.watching(mode == Mode::training ? training_batches(settings)
                                                       : validation_batches(settings)),
             *resources.pool),
      scope(hooked_scope(graph, {.training = mode == Mode::training}, Freezing(settings).hooks())),
      images(graph.placeholder("image",
                               {f32, {kBatch, loader.image()[0], loader.image()[1], loader.image()[2]}})),
      present(graph.placeholder("present", {f32, {kBatch}})),
      logits(on_whole_batches(present,
                              [&] {
                                const Value built = logits_of(settings, scope, images);
                                meter = StatisticsMeter(scope, images, present);
                                return built;
                              })),
      batch_size(examples_that_fit(settings, loader, images, logits, weights_of(scope), resources,
                                   mode == Mode::evaluation, ranks)),
      session(graph, open_backend(settings, resources)) {}

}  // namespace gradus
