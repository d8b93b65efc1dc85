#include "settings/upstride/translation.h"

namespace gradus::upstride {
namespace {

/// What sets each of Keras's optimizers apart from PyTorch's.
Json keras_optimizer(const std::string& name) {
  if (name == "sgd") return {{"name", "sgd"}, {"momentum", 0}};
  if (name.starts_with("sgd"))
    return {{"name", "sgd"}, {"rate_in_momentum", true}, {"nesterov", name == "sgd_nesterov"}};
  Json fields{{"name", name.starts_with("adam") ? "adam" : name}, {"epsilon", 1e-7}};
  if (name == "adagrad") fields["initial_accumulator"] = 0.1;
  if (name == "adadelta") fields["rho"] = 0.95;
  if (name == "rmsprop") fields["rho"] = 0.9;
  if (name.starts_with("adam")) fields["epsilon_placement"] = "beside_uncorrected_root";
  if (name == "adam_amsgrad") fields["amsgrad"] = true;
  if (name == "radam") fields["epsilon_placement"] = "beside_root";
  return fields;
}

std::string parameter(std::string_view name) {
  return fmt::format("optimizer.lr_decay_strategy.lr_params.{}", name);
}

}  // namespace

void Translation::translate_optimizer_kind(const std::string& section, const std::string& keys) {
  const auto name = config_.get<std::string>(keys + "name");
  const Json fields = keras_optimizer(name);
  for (const auto& [field, value] : fields.items()) imply(section + field, value, keys + "name");
  if (name.starts_with("sgd_")) copy(section + "momentum", keys + "momentum");
}

void Translation::translate_optimizer() {
  translate_optimizer_kind("optimizer.", "optimizer.");
  if (config_.get("optimizer.clipnorm") != 0) copy("optimizer.clip_tensor_norm", "optimizer.clipnorm");
  if (config_.get("optimizer.clipvalue") != 0) copy("optimizer.clip_value", "optimizer.clipvalue");
  if (config_.get<bool>("optimizer.lookahead")) copy("optimizer.lookahead_period", "optimizer.sync_period");
}

void Translation::translate_schedule() {
  const std::string key = parameter("strategy");
  std::string strategy = is_search_ ? "cosine_decay" : "";
  if (!is_search_ && config_.get<bool>("optimizer.lr_decay_strategy.activate"))
    strategy = config_.get<std::string>(key);
  const auto number = [&](const char* name) { return config_.get<double>(parameter(name)); };
  const auto take = [&](const std::string& field, const char* name) {
    copy("schedule." + field, parameter(name));
  };
  const auto fix = [&](const std::string& field, const Json& value) { set("schedule." + field, value, key); };
  const auto by_epoch = [&](const char* name, double least) {
    fix("name", name);
    fix("interval", "epoch");
    if (least > 0) fix("min_learning_rate", least);
  };
  const auto by_step = [&](const char* name, int64_t extra_steps) {
    fix("name", name);
    set("num_train_steps", config_.get<int64_t>(parameter("max_steps")) + extra_steps,
        parameter("max_steps"));
    pass_over("num_epochs", fmt::format("{} ends the run after max_steps", strategy));
  };
  const double floor = config_.is_flat() && !is_search_ ? 1e-5 : 1e-7;

  if (strategy != "one_cycle" && strategy != "lr_finder") copy("optimizer.learning_rate", "optimizer.lr");
  if (strategy == "step_decay_schedule" && config_.get(parameter("drop_schedule")).empty()) return;
  if (strategy == "exponential_decay") {
    by_epoch("exponential", floor);
    fix("factor", 0.9);
  } else if (strategy == "step_decay") {
    by_epoch("exponential", floor);
    take("factor", "decay_rate");
    take("period_epochs", "drop_after_num_epoch");
    fix("staircase", true);
  } else if (strategy == "step_decay_schedule") {
    by_epoch("multi_step", floor);
    take("factor", "decay_rate");
    std::vector<int64_t> milestones;  // The rate drops after each of the epochs.
    for (const int64_t epoch : config_.get<std::set<int64_t>>(parameter("drop_schedule")))
      milestones.push_back(epoch + 1);
    set("schedule.milestones", milestones, parameter("drop_schedule"));
  } else if (strategy == "explicit_schedule") {
    by_epoch("multi_step", 0);
    take("milestones", "drop_schedule");
    take("learning_rates", "list_lr");
  } else if (strategy == "polynomial_decay") {
    by_epoch("polynomial", 0);
    take("power", "power");
    fix("final_learning_rate", floor);
  } else if (strategy == "inverse_time_decay") {
    by_epoch("inverse_time", 0);
    set("schedule.period_epochs", number("decay_step") / number("decay_rate"), parameter("decay_step"));
    take("staircase", "staircase");
  } else if (strategy == "cosine_decay") {
    by_epoch("warmup_cosine", floor);
    set("schedule.final_learning_rate", number("alpha") * config_.get<double>("optimizer.lr"),
        parameter("alpha"));
  } else if (strategy == "lr_reduce_on_plateau") {
    fix("name", "plateau");
    take("factor", "decay_rate");
    take("patience", "patience");
    take("min_learning_rate", "min_lr");
  } else if (strategy == "one_cycle") {
    by_step("one_cycle", 0);
    copy("optimizer.learning_rate", parameter("max_lr"));
    take("anneal_after", "phase_1_pct");
    if (!config_.get<std::string>("optimizer.name").starts_with("sgd_")) return;
    pass_over("optimizer.momentum", "one_cycle moves it between min_momentum and max_momentum");
    take("min_momentum", "min_momentum");
    take("max_momentum", "max_momentum");
  } else if (strategy == "flat_and_anneal") {
    by_step("flat_cosine", 0);
    take("anneal_after", "phase_1_pct");
  } else if (strategy == "lr_finder") {
    by_step("lr_finder", 1);
  }
}

}  // namespace gradus::upstride
