#include "train/report/search_result.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/messages.h"
#include "base/text.h"
#include "settings/architecture_file.h"
#include "train/report/report.h"
#include "train/report/width_charts.h"
#include "train/search/latency.h"

namespace gradus {
namespace {

using Choice = SearchSpace::Choice;

/// The choices that differ from one of these in at most one mask.
std::vector<Choice> neighbours(const std::vector<Choice>& choices, const Alphas& alphas) {
  std::vector<Choice> all;
  for (const Choice& choice : choices) {
    for (size_t mask = 0; mask < choice.size(); ++mask) {
      for (size_t width = 0; width < alphas[mask].size(); ++width) all.emplace_back(choice)[mask] = width;
    }
  }
  return all;
}

/// The move that gives up the least alpha for the cost that it moves, among those to a cost above `low` and
/// up to `high`. It changes one mask, or else two.
std::optional<Choice> best_move(const Search& search, const Alphas& alphas, const Choice& from, double low,
                                double high) {
  const double before = search.cost(from);
  std::optional<Choice> best;
  double least = std::numeric_limits<double>::infinity();
  std::vector<Choice> candidates{from};
  for (int masks = 1; masks <= 2 && !best; ++masks) {
    candidates = neighbours(candidates, alphas);
    for (const Choice& to : candidates) {
      const double cost = search.cost(to);
      if (cost <= low || cost > high) continue;
      double given_up = 0;
      for (size_t i = 0; i < to.size(); ++i) given_up += alphas[i][from[i]] - alphas[i][to[i]];
      const double price = given_up / std::abs(cost - before);
      if (price >= least) continue;
      best = to;
      least = price;
    }
  }
  return best;
}

std::string cost_in_words(Experiment& experiment, const Search& search, const Choice& choice) {
  std::string text = search.in_words(search.cost(choice));
  if (search.measure == "latency") {
    const double measured = measure_latency(search.space.architecture(choice), experiment.config,
                                            experiment.validation_loader.image(), experiment.resources);
    text += fmt::format(" by the table, and {} when timed here", search.in_words(measured));
  }
  return search.target ? fmt::format("{}, for a target of {}", text, search.in_words(*search.target)) : text;
}

}  // namespace

Alphas current_alphas(Experiment& experiment) {
  Alphas alphas;
  for (const Variable alpha : experiment.phases.back().architecture_parameters)
    alphas.push_back(experiment.learner.session().read(alpha).to_vector());
  return alphas;
}

Choice likeliest(const Alphas& alphas) {
  Choice choice;
  for (const std::vector<float>& own : alphas) choice.push_back(std::ranges::max_element(own) - own.begin());
  return choice;
}

Choice fitted_to_target(const Search& search, const Alphas& alphas, Choice choice) {
  if (!search.target) return choice;
  const double most = *search.target;
  while (search.cost(choice) > most) {
    choice = best_move(search, alphas, choice, -most, search.cost(choice) - most * 1e-9)
                 .value_or(search.space.narrowest());
  }
  // Odd widths can be slower than the widest, and are no gain for that.
  const double worthwhile = std::min(most, search.cost(search.space.widest()));
  while (search.cost(choice) < Search::kMinOfTarget * worthwhile) {
    const std::optional<Choice> wider = best_move(search, alphas, choice, search.cost(choice), worthwhile);
    if (!wider) break;
    choice = *wider;
  }
  return choice;
}

void finish_search(const RunFiles& files, Experiment& experiment, const Search& search) {
  const RunConfig& config = experiment.config;
  const Alphas alphas = current_alphas(experiment);
  const Choice found = likeliest(alphas);
  const Choice choice = fitted_to_target(search, alphas, found);
  for (size_t i = 0; i < alphas.size(); ++i) {
    const auto& [layers, widths] = search.space.masks[i];
    print_line(fmt::format("{}: {} of {}, with alphas [{:.4f}]", join(layers), widths[choice[i]], widths,
                           fmt::join(alphas[i], ", ")));
  }
  if (choice != found) {
    print_line(fmt::format("fitted: the largest alphas give {}, so widths were moved to meet the target",
                           search.in_words(search.cost(found))));
  }

  const std::string text = architecture_text(config.model.name, search.space.architecture(choice));
  write_file(files.architecture(), text);
  const std::optional<std::string>& copy = config.search.output;
  if (copy) write_file(*copy, text);
  print_line("cost: " + cost_in_words(experiment, search, choice));
  print_line("architecture: " + copy.value_or(files.architecture().string()));
  write_report(
      files, config, experiment.data, "A search of " + counted(experiment.progress.step, "step"),
      html("<p>The network that was found costs <b>{}</b>.</p>", search.in_words(search.cost(choice))) +
          History(files.metrics(), experiment.timeline).section(config.is_multi_label(), {}) +
          width_charts(search.space, read_alphas(files.alphas(), search.space), choice));
  print_line("report: " + files.report().string());
  print_line(
      printable(fmt::format("next: gradus train {} --model.architecture={}", shell_word(config.data.source),
                            shell_word(copy.value_or(files.architecture().string())))));
}

}  // namespace gradus
