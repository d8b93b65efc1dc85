#include <algorithm>

#include "base/text.h"
#include "train/report/sections.h"

namespace gradus {
namespace {

constexpr size_t kWeakestShown = 3;

Html point(std::string_view topic, const Html& text) { return html("<li><b>{}.</b> {}\n", topic, text); }

Html headline(const Review& review) {
  const Scorecard& scores = review.scores;
  const std::optional<Estimated> accuracy = proportion(scores.correct, scores.examples);
  if (!accuracy)
    return html("<p>No validation images were evaluated, so nothing says how good the model is.</p>\n");
  const Html counts = html(
      "{} of {} {}, with a 95% interval from {}%", with_commas(scores.correct), with_commas(scores.examples),
      std::string(review.result.is_cross_validated ? "images in cross-validation" : "validation images") +
          (scores.is_augmented ? " with test-time augmentation" : ""),
      accuracy->interval_in_words());
  Html text =
      scores.is_multi_label
          ? html(
                R"(<p class="score"><b>{}</b> mean average precision</p><p>{} get exactly their labels: {}.)",
                percent_of(scores.mean_average_precision()), percent_of(accuracy->value), counts)
          : html(R"(<p class="score"><b>{}</b> accuracy</p><p>It is right on {}.)",
                 percent_of(accuracy->value), counts);
  if (const std::optional<Estimated> balanced = scores.balanced_accuracy(); balanced && scores.is_uneven()) {
    text += html(
        " The classes are uneven, and the balanced accuracy, which counts each alike, is <b>{}</b> ({}%).",
        percent_of(balanced->value), balanced->interval_in_words());
  }
  if (const std::optional<std::string> gap = scores.unscored_classes()) text += html(" Note that {}.", *gap);
  return text + html("</p>\n");
}

/// The class that most of one's missed examples were taken for.
Html usual_mistake(const Scorecard& scores, int32_t label) {
  std::pair<int64_t, int32_t> most{0, 0};
  for (auto entry = scores.confusion.lower_bound({label, 0});
       entry != scores.confusion.end() && entry->first.first == label; ++entry) {
    if (entry->first.second != label && entry->second > most.first)
      most = {entry->second, entry->first.second};
  }
  return most.first == 0 ? Html() : html("; {} taken for {}", most.first, scores.classes[most.second].name);
}

Html weakest_classes(const Scorecard& scores) {
  std::vector<std::pair<Estimated, int32_t>> recalls;
  for (int32_t label = 0; label < std::ssize(scores.classes); ++label) {
    if (const std::optional<Estimated> recall = scores.classes[label].recall())
      recalls.emplace_back(*recall, label);
  }
  if (recalls.size() < 2) return {};
  // By the upper end, so that one miss among three pictures does not make a class the worst.
  std::ranges::stable_sort(recalls, {}, [](const auto& entry) { return entry.first.high; });
  const double surest =
      std::ranges::max(recalls, {}, [](const auto& entry) { return entry.first.low; }).first.low;
  const bool is_clear = recalls[0].first.high < surest;
  recalls.resize(std::min(kWeakestShown, recalls.size() - 1));
  std::erase_if(recalls, [](const auto& entry) { return entry.first.value == 1; });
  if (recalls.empty()) return point("Weakest classes", html("None: all pictures of each class were found."));
  Html text;
  for (const auto& [recall, label] : recalls) {
    const Scorecard::Class& one = scores.classes[label];
    text += html("<i>{}</i>: {} of {} found ({}%{}). ", one.name, one.correct, one.examples,
                 recall.interval_in_words(), usual_mistake(scores, label));
  }
  return point("Weakest classes",
               text + (is_clear ? Html() : html("With so few pictures, the order may be chance.")));
}

Html training_advice(const Review& review, const History* history) {
  if (review.scores.examples == 0) return {};
  if (history == nullptr || review.result.is_probe) return {};
  if (const std::optional<std::string> signs = history->overfitting(review.result.step))
    return point("Overfitting", html("{}", *signs));
  return history->is_still_gaining()
             ? point("Longer training",
                     html("The validation loss was still falling, so more epochs should help."))
             : point("Overfitting", html("The curves show none."));
}

Html more_photos(const Review& review) {
  const std::vector<Findings::CurvePoint>& curve = review.result.findings.curve;
  if (curve.size() < 2) return {};
  const Findings::CurvePoint& half = curve[curve.size() - 2];
  const Findings::CurvePoint& all = curve.back();
  // The mean over two doublings is steadier than the last one.
  const size_t doublings = std::min<size_t>(2, curve.size() - 1);
  const Findings::CurvePoint& fewer = curve[curve.size() - 1 - doublings];
  const double gain = std::min((all.score - fewer.score) / static_cast<double>(doublings), 1 - all.score);
  const char* answer = "More of the same would hardly help; look at the labels and the mistakes.";
  if (gain >= 0.005) answer = "They may help a little.";
  if (gain >= 0.015 && all.score - half.score >= 0.01) answer = "They should help.";
  return point("More photos",
               html("{} In cross-validation, {:.0f} photos give {} and {:.0f} give {}.", answer,
                    fewer.examples, percent_of(fewer.score), all.examples, percent_of(all.score)));
}

Html data_advice(const Review& review) {
  std::vector<Html> parts;
  if (review.likely_wrong > 0)
    parts.push_back(
        html(R"(<a href="#suspects">{}</a> that the model disputes)", counted(review.likely_wrong, "label")));
  if (review.all_copies > 0)
    parts.push_back(
        html(R"(<a href="#copies">{}</a> under two classes)", counted(review.all_copies, "picture")));
  if (!review.outliers.empty()) parts.push_back(html(R"(the <a href="#outliers">outliers</a>)"));
  Html text;
  for (size_t i = 0; i < parts.size(); ++i) {
    const char* separator = i + 1 < parts.size() ? ", " : " and ";
    text += html("{}{}", i == 0 ? "Look at " : separator, parts[i]);
  }
  return parts.empty() ? Html() : point("Your data", text + html("."));
}

Html learning_curve(const Review& review) {
  Curve curve{"cross-validation", "#c8500a"};
  for (const auto& [examples, score] : review.result.findings.curve)
    curve.points.push_back({examples, 100 * score});
  if (curve.points.size() < 2) return {};
  return draw({.title = review.scores.is_multi_label ? "A probe's mean average precision, %"
                                                     : "A probe's accuracy, %",
               .x_label = "training photos",
               .curves = {curve},
               .starts_at_zero = false});
}

}  // namespace

std::string percent_of(std::optional<double> share) {
  return share ? fmt::format("{:.1f}%", 100 * *share) : "-";
}

Html verdict_section(const Review& review, const History* history) {
  return html(R"(<div class="row"><div class="verdict">{}<ul>{}{}{}{}</ul></div>{}</div>)", headline(review),
              weakest_classes(review.scores), training_advice(review, history), more_photos(review),
              data_advice(review), learning_curve(review));
}

}  // namespace gradus
