#include "train/report/report.h"

#include <openssl/evp.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "base/text.h"
#include "formats/images/png_writer.h"
#include "formats/json_reader.h"

namespace gradus {
namespace {

constexpr int32_t kWidestMatrix = 30;
constexpr int64_t kMostRows = 100;

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 64em; margin: 2em auto; padding: 0 1em; }
h1, figcaption { overflow-wrap: anywhere; }
h2 { margin-top: 1.8em; font-size: 1.2em; }
small { color: #5b6675; }
table { display: block; overflow-x: auto; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .25em .7em; text-align: right; border-bottom: 1px solid #e3e7ec; }
th:first-child { text-align: left; }
.matrix td { text-align: center; padding: .35em .5em; }
.matrix th[scope=col] span { writing-mode: vertical-rl; rotate: 180deg; }
.matrix th[scope=col] { vertical-align: bottom; text-align: center; padding: .35em .5em; }
.row { display: flex; flex-wrap: wrap; gap: 1.2em; }
figure { margin: 0; width: 144px; font-size: 13px; }
img { width: 144px; height: 144px; object-fit: contain; }
svg { flex: 1 1 22rem; max-width: 31rem; font-size: 12px; }
.widths { width: 19rem; }
polyline { fill: none; stroke: currentColor; stroke-width: 2; }
.step { color: #a9c6ea; } .train { color: #1f68c2; } .eval { color: #c8500a; }
</style>
)";

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : printable(text)) {
    const bool is_markup = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    safe += is_markup ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return safe;
}

std::string percent(std::optional<double> share) {
  return share ? fmt::format("{:.1f}%", 100 * *share) : "-";
}

struct Point {
  double step, loss, accuracy;
};
using Curves = std::map<std::string, std::vector<Point>>;  // By kind.

Curves read_curves(const fs::path& metrics) {
  Curves curves;
  std::ifstream lines(metrics);
  for (std::string text; std::getline(lines, text);) {
    const auto line = parse_json(text);
    const auto has = [&](const char* key) { return line.contains(key) && line[key].is_number(); };
    if (line.contains("pass") && line["pass"] != "weights") continue;
    if (has("step") && has("loss") && has("accuracy") && line.contains("kind") && line["kind"].is_string())
      curves[line["kind"]].push_back({line["step"], line["loss"], 100 * line["accuracy"].get<double>()});
  }
  return curves;
}

/// The least of 1, 2, 2.5 and 5 times a power of ten of which four reach `top`.
double tick_for(double top) {
  const double power = std::pow(10, std::floor(std::log10(top / 4)));
  for (const double factor : {1.0, 2.0, 2.5, 5.0}) {
    if (4 * factor * power >= top) return factor * power;
  }
  return 10 * power;
}

std::string chart(Curves& curves, std::string_view title, double Point::* metric) {
  constexpr int64_t kMostPoints = 500;
  double last_step = 1;
  double top = 1e-6;
  for (const auto& [kind, points] : curves) {
    for (const Point& point : points) {
      last_step = std::max(last_step, point.step);
      top = std::max(top, point.*metric);
    }
  }
  const double tick = tick_for(top);
  std::string svg =
      fmt::format(R"(<svg viewBox="0 0 480 270" role="img" aria-label="{0}">)"
                  R"(<text x="50" y="16" font-weight="bold">{0}</text><text x="50" y="258">0</text>)"
                  R"(<text x="470" y="258" text-anchor="end">step {1:.0f}</text>)",
                  title, last_step);
  for (int line = 0; line <= 4; ++line) {
    svg += fmt::format(
        R"(<path d="M50 {}h420" stroke="#e3e7ec"/><text x="44" y="{}" text-anchor="end">{:g}</text>)",
        240 - 52 * line, 244 - 52 * line, line * tick);
  }
  for (const char* kind : {"step", "train", "eval"}) {
    const std::vector<Point>& points = curves[kind];
    std::string line;
    std::string dots;
    for (int64_t i = std::ssize(points) - 1; i >= 0; i -= ceil_div(std::ssize(points), kMostPoints)) {
      const double x = 50 + 420 * points[i].step / last_step;
      const double y = 240 - 52 * points[i].*metric / tick;
      line += fmt::format("{:.1f},{:.1f} ", x, y);
      if (points.size() <= 30) dots += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3"/>)", x, y);
    }
    svg +=
        fmt::format(R"(<g class="{}" fill="currentColor"><polyline points="{}"/>{}</g>)", kind, line, dots);
  }
  return svg + "</svg>\n";
}

std::string curves_section(const fs::path& metrics) {
  Curves curves = read_curves(metrics);
  return R"(<h2>Curves</h2><p><b class="train">&#9679;</b> training, by epoch &emsp;)"
         R"(<b class="step">&#9679;</b> training, by steps &emsp;<b class="eval">&#9679;</b> validation</p>)"
         R"(<div class="row">)" +
         chart(curves, "Loss", &Point::loss) + chart(curves, "Accuracy, %", &Point::accuracy) + "</div>\n";
}

std::string classes_section(const Scorecard& scores) {
  std::vector<Scorecard::Class> classes = scores.classes;
  std::string html = "<h2>Classes</h2>";
  if (std::ssize(classes) > kMostRows) {
    std::ranges::stable_sort(classes, {}, [](const auto& one) { return one.recall().value_or(2); });
    classes.resize(kMostRows);
    html +=
        fmt::format("<p>The {} with the lowest recall. <code>gradus eval</code> lists all.</p>", kMostRows);
  }
  html += "<table><tr><th>Class<th>Examples<th>Precision<th>Recall\n";
  for (const Scorecard::Class& one : classes) {
    html += fmt::format("<tr><th>{}<td>{}<td>{}<td>{}\n", escaped(one.name), one.examples,
                        percent(one.precision()), percent(one.recall()));
  }
  return html + "</table>\n";
}

std::string matrix_section(const Scorecard& scores) {
  std::string html =
      R"(<h2>Confusion matrix</h2><p>A row for each label, a column for each prediction.</p><table class="matrix"><tr><th>)";
  for (const Scorecard::Class& one : scores.classes)
    html += fmt::format(R"(<th scope="col"><span>{}</span>)", escaped(one.name));
  for (int32_t label = 0; label < std::ssize(scores.classes); ++label) {
    html += "\n<tr><th>" + escaped(scores.classes[label].name);
    for (int32_t predicted = 0; predicted < std::ssize(scores.classes); ++predicted) {
      const int64_t count = scores.confused(label, predicted);
      const double share = static_cast<double>(count) /
                           static_cast<double>(std::max<int64_t>(1, scores.classes[label].examples));
      html += fmt::format(R"x(<td style="background: rgb({} / {:.2f})">{})x",
                          predicted == label ? "31 104 194" : "200 80 10", 0.55 * std::sqrt(share), count);
    }
  }
  return html + "</table>\n";
}

/// In place of a matrix that would be too wide to read.
std::string confusions_section(const Scorecard& scores) {
  std::multimap<int64_t, std::pair<int32_t, int32_t>, std::greater<>> by_count;
  for (const auto& [pair, count] : scores.confusion) {
    if (pair.first != pair.second) by_count.emplace(count, pair);
    if (std::ssize(by_count) > kWidestMatrix) by_count.erase(std::prev(by_count.end()));
  }
  std::string html = "<h2>Most frequent confusions</h2><table><tr><th>Label<th>Prediction<th>Examples\n";
  for (const auto& [count, pair] : by_count) {
    html += fmt::format("<tr><th>{}<td>{}<td>{}\n", escaped(scores.classes[pair.first].name),
                        escaped(scores.classes[pair.second].name), count);
  }
  return html + "</table>\n";
}

std::string png_in_base64(const Thumbnail& picture) {
  const std::string png = encode_png(picture.pixels, picture.height, picture.width, 3);
  std::vector<uint8_t> text(2 * png.size());
  const int size = EVP_EncodeBlock(text.data(), reinterpret_cast<const uint8_t*>(png.data()),
                                   static_cast<int>(png.size()));
  return {text.begin(), text.begin() + size};
}

std::string mistakes_section(const Review& result) {
  if (result.worst.empty()) return "<h2>Worst mistakes</h2><p>None.</p>\n";
  std::string html = R"(<h2>Worst mistakes</h2><div class="row">)";
  for (const Mistake& mistake : result.worst) {
    html += fmt::format(
        R"(<figure><img alt="" title="{}" src="data:image/png;base64,{}">)"
        "<figcaption><b>{}</b>, taken for <b>{}</b> ({})<br><small>{}</small></figcaption></figure>\n",
        escaped(mistake.place), png_in_base64(mistake.picture),
        escaped(result.scores.classes[mistake.label].name),
        escaped(result.scores.classes[mistake.predicted].name), percent(mistake.probability),
        escaped(fs::path(mistake.place).filename().string()));
  }
  return html + "</div>\n";
}

}  // namespace

void write_report(const RunFiles& files, const Experiment& experiment, const std::string& verdict,
                  const std::string& sections) {
  const std::string opening =
      fmt::format("{0}<title>{1} on {2}</title><h1>{1} on {2}</h1>\n<p>{3} steps on {4} images. {5}</p>\n",
                  kHead, escaped(experiment.config.model.name), escaped(experiment.data.name),
                  with_commas(experiment.progress.step),
                  with_commas(experiment.data.train.size() + experiment.data.architecture.size()), verdict);
  write_file(files.report(), opening + curves_section(files.metrics()) + sections);
}

void write_report(const RunFiles& files, const Experiment& experiment, const Review& result, int64_t step) {
  const Scorecard& scores = result.scores;
  if (scores.examples == 0)
    return write_report(files, experiment, "No validation images were evaluated.", "");
  const std::optional<std::string> gap = scores.unscored_classes();
  const bool has_matrix = std::ssize(scores.classes) <= kWidestMatrix;
  write_report(files, experiment,
               fmt::format("The exported model, of step {}, is right on <b>{}</b> of {} validation images{}.",
                           with_commas(step), percent(scores.accuracy()), with_commas(scores.examples),
                           gap ? "; " + escaped(*gap) : ""),
               classes_section(scores) + (has_matrix ? matrix_section(scores) : confusions_section(scores)) +
                   mistakes_section(result));
}

}  // namespace gradus
