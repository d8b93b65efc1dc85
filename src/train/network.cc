#include "train/network.h"

namespace gradus {

Network::Network(const Settings& settings, const Dataset& data, Mode mode)
    : resources{std::make_shared<ThreadPool>(cpus_of(settings).threads)},
      loader(mode == Mode::training ? data.train : data.validation, data.image,
             mode == Mode::training ? training_batches(settings) : validation_batches(settings),
             *resources.pool),
      scope(graph, {.training = mode == Mode::training}),
      images(graph.placeholder("image",
                               {f32, {kBatch, loader.image()[0], loader.image()[1], loader.image()[2]}})),
      logits(logits_of(settings, scope, images)),
      batch_size(mode == Mode::training ? settings.get<int64_t>("batch_size")
                                        : examples_that_fit(settings, images, logits, weights_of(scope),
                                                            resources, settings.get<int64_t>("batch_size"))),
      session(graph, open_backend(settings, resources)) {}

}  // namespace gradus
