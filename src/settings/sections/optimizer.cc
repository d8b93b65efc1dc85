#include "base/table.h"
#include "optim/catalog.h"
#include "settings/parameter_groups.h"
#include "settings/sections/sections.h"

namespace gradus {
namespace {

SettingType list_of(const SettingType& item) {
  return {"a list, each " + item.allowed,
          {{"type", "array"}, {"items", item.schema}, {"minItems", 1}},
          [=](const Yaml& given, const std::string& place) -> std::optional<Json> {
            if (given.kind != Yaml::Kind::list || given.items.empty()) return std::nullopt;
            Json list = Json::array();
            for (const Yaml& entry : given.items) {
              const std::optional<Json> value = item.read(entry, place);
              if (!value) return std::nullopt;
              list.push_back(*value);
            }
            return std::optional<Json>(std::in_place, list);
          }};
}

}  // namespace

std::vector<Setting> optimizer_settings(SettingValues& config) {
  using namespace setting_type;
  using enum SettingKind;
  return {
      {"optimizer.name", config.optimizer.name, one_of(names_of(optim::optimizers())), "sgd", identity,
       "The equations are PyTorch's."},
      {"optimizer.learning_rate", config.optimizer.learning_rate, number(), 0.01, identity,
       "The rate, or a schedule's peak."},
      {"optimizer.classifier_factor", config.optimizer.classifier_factor, positive(), 1.0, identity,
       "Multiplies the classifier's learning rate."},
      {"optimizer.momentum", config.optimizer.momentum, fraction(), 0.9, identity, "For sgd and muon."},
      {"optimizer.nesterov", config.optimizer.nesterov, flag(), false, identity,
       "For sgd and muon: whether the momentum is Nesterov's. For muon the default is true."},
      {"optimizer.rate_in_momentum", config.optimizer.rate_in_momentum, flag(), false, identity,
       "For sgd: whether the velocity sums gradients that already hold their rate, as in Keras."},
      {"optimizer.beta1", config.optimizer.beta1, fraction(), 0.9, identity,
       "For adam, adamw, nadam and radam: the decay of the gradient's mean."},
      {"optimizer.beta2", config.optimizer.beta2, fraction(), 0.999, identity,
       "For adam, adamw, nadam and radam: the decay of the squared gradient's mean."},
      {"optimizer.amsgrad", config.optimizer.amsgrad, flag(), false, identity,
       "For adam and adamw: whether to take the highest mean square so far."},
      {"optimizer.rho", config.optimizer.rho, fraction(), nullptr, identity,
       "The decay of the mean square: by default 0.9 for adadelta and 0.99 for rmsprop."},
      {"optimizer.initial_accumulator", config.optimizer.initial_accumulator, number(), 0.0, identity,
       "For adagrad: where the sum of squares starts."},
      {"optimizer.epsilon", config.optimizer.epsilon, positive(), 1e-8, identity,
       "Keeps the root of the mean square from 0. The default is 1e-10 for adagrad and 1e-6 for adadelta."},
      {"optimizer.epsilon_placement", config.optimizer.epsilon_placement,
       one_of({"beside_root", "beside_uncorrected_root", "under_root"}), nullptr, identity,
       "By default PyTorch's: beside_uncorrected_root for radam, and else beside_root."},
      {"optimizer.weight_decay", config.optimizer.weight_decay, number(), 0.0, identity,
       "Added to the gradient, or in adamw and muon to the update."},
      {"optimizer.decayed", config.optimizer.decayed, one_of({"all", "kernels"}), "all", identity,
       "The parameters that weight decay acts on. kernels leaves out biases, norms and embeddings."},
      {"optimizer.newton_schulz_steps", config.optimizer.newton_schulz_steps, whole(1, 20), 5, identity,
       "For muon: the iterations that make an update orthogonal."},
      {"optimizer.muon_scale", config.optimizer.muon_scale, one_of({"like_adamw", "original"}), "like_adamw",
       identity, "For muon: the size of an update. With like_adamw, the rates of adamw serve."},
      {"optimizer.renormalize", config.optimizer.renormalize, flag(), false, identity,
       "For muon: whether each update first brings a kernel to the norm sqrt(outputs)."},
      {"optimizer.groups", config.optimizer.given_groups, parameter_groups_type(), nullptr, identity,
       "Parameters with an optimizer, a rate, a decay or a schedule of their own."},
      {"optimizer.clip_value", config.optimizer.clip_value, positive(), nullptr, identity,
       "Clips each gradient element to [-value, value], like clip_grad_value_. By default no limit."},
      {"optimizer.clip_tensor_norm", config.optimizer.clip_tensor_norm, positive(), nullptr, identity,
       "The most that the norm of one parameter's gradient may be. By default no limit."},
      {"optimizer.clip_norm", config.optimizer.clip_norm, positive(), nullptr, identity,
       "Clips the global gradient norm, like clip_grad_norm_. By default no limit."},
      {"optimizer.lookahead_period", config.optimizer.lookahead_period, whole(1), nullptr, identity,
       "Turns Lookahead on: every N updates, the parameters move halfway back to the slow weights."},

      {"schedule.name", config.schedule.name, one_of(names_of(optim::schedules())), "constant", identity,
       "How the rate moves."},
      {"schedule.interval", config.schedule.interval, one_of({"update", "epoch"}), "update", identity,
       "With epoch, all the updates of an epoch take the rate of its first."},
      {"schedule.length_epochs", config.schedule.length_epochs, number({.most = 1e6, .above_least = true}),
       nullptr, identity,
       "The schedule ends after so many epochs, and its last rate holds. By default it spans the run."},
      {"schedule.min_learning_rate", config.schedule.min_learning_rate, number(), 0.0, identity,
       "The rate is never brought below this."},
      {"schedule.warmup_epochs", config.schedule.warmup_epochs, number({.most = 1e6}), 0.0, identity,
       "For warmup_cosine: how long the rate rises from 0."},
      {"schedule.final_learning_rate", config.schedule.final_learning_rate, number(), 0.0, identity,
       "For warmup_cosine and polynomial: the rate at the run's end."},
      {"schedule.factor", config.schedule.factor, number({.most = 1}), 0.1, identity,
       "For exponential, multi_step and plateau: multiplies the rate at each period, milestone or plateau."},
      {"schedule.period_epochs", config.schedule.period_epochs, number({.least = 1e-6}), 1.0, identity,
       "For exponential and inverse_time: the unit of time."},
      {"schedule.staircase", config.schedule.staircase, flag(), false, identity,
       "For the same: whether only whole periods count."},
      {"schedule.power", config.schedule.power, number(), 1.0, identity, "For polynomial."},
      {"schedule.milestones", config.schedule.milestones, list_of(number()), nullptr, identity,
       "For multi_step: the numbers of epochs after which the rate changes, rising."},
      {"schedule.learning_rates", config.schedule.learning_rates, list_of(number()), nullptr, identity,
       "For multi_step: the rate from each milestone on, in place of the factor."},
      {"schedule.patience", config.schedule.patience, whole(0), 10, identity,
       "For plateau: the epochs without a lower validation loss after which the rate is reduced."},
      {"schedule.min_delta", config.schedule.min_delta, number(), 1e-4, identity,
       "For plateau: the smallest drop in the validation loss that counts."},
      {"schedule.anneal_after", config.schedule.anneal_after, number({.most = 1}), 0.3, identity,
       "For one_cycle and flat_cosine: the part of the run after which the rate falls."},
      {"schedule.min_momentum", config.schedule.min_momentum, fraction(), 0.85, identity,
       "For one_cycle, if sgd has momentum: its value at the peak of the rate."},
      {"schedule.max_momentum", config.schedule.max_momentum, fraction(), 0.95, identity,
       "Its value at both ends."},

      {"resizing.scales", config.resizing.scales, list_of(number({.most = 4, .above_least = true})), nullptr,
       identity,
       "Progressive resizing: for each phase, the side of its training images over that of "
       "model.input_size."},
      {"resizing.portions", config.resizing.portions, list_of(number({.most = 1})), nullptr, identity,
       "Each phase's part of the epochs. By default they are equal."},
      {"resizing.reset_optimizer", config.resizing.reset_optimizer, flag(), false, identity,
       "Whether each phase starts the optimizer, the plateau schedule and early stopping afresh."},
  };
}

}  // namespace gradus
