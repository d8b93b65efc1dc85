#include "train/report/report.h"

#include <fmt/chrono.h>

#include "base/text.h"
#include "formats/csv.h"
#include "train/report/sections.h"

namespace gradus {
namespace {

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 66em; margin: 1.5em auto; padding: 0 1em; overflow-wrap: anywhere; }
h1 { font-size: 1.5em; line-height: 1.25; margin-bottom: .3em; }
h2 { margin-top: 1.8em; font-size: 1.2em; }
small, .subject { color: #5b6675; }
a { color: #1f68c2; }
.subject { margin-top: 0; }
.verdict { flex: 1.4 1 24rem; }
.verdict ul { padding-left: 1.1em; } .verdict li { margin: .45em 0; }
.score { margin: 0; font-size: 1.2em; line-height: 1.2; } .score b { font-size: 2.2em; } .score + p { margin-top: .3em; }
table { display: block; overflow: auto; border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal; }
.long { max-height: 36em; width: fit-content; max-width: 100%; }
th, td { padding: .25em .7em; text-align: right; border-bottom: 1px solid #e3e7ec; line-height: 1.3; }
td small { white-space: nowrap; }
th:first-child { min-width: 6em; max-width: 22em; overflow-wrap: anywhere; }
th:first-child, .settings td { text-align: left; }
.settings th { overflow-wrap: normal; }
.matrix td { text-align: center; padding: .45em .5em; }
.matrix th[scope=col] span { writing-mode: vertical-rl; rotate: 180deg; max-height: 12em; }
.matrix th[scope=col] { vertical-align: bottom; text-align: center; padding: .35em .5em; }
.row { display: flex; flex-wrap: wrap; gap: 1em; align-items: flex-start; }
.twins { display: flex; gap: 4px; }
figure { margin: 0; width: 144px; font-size: 13px; }
img { width: 144px; height: 144px; object-fit: contain; }
.pair { width: 236px; } .pair img { width: 116px; height: 116px; } .pair img + img { margin-left: 4px; }
svg { flex: 1 1 20rem; max-width: 31rem; font-size: 12px; }
.widths { width: 19rem; }
.widths polyline { fill: none; stroke: currentColor; stroke-width: 2; }
@media (max-width: 32em) { td small { white-space: normal; } th, td { padding-inline: .4em; } }
</style>
)";

/// Those that define the run. They hold no address or secret.
Html settings_section(const Settings& settings) {
  Html rows;
  for (const Setting& setting : setting_table()) {
    const Json value = settings.get(setting.name);
    if (setting.kind == SettingKind::operational || value == setting.fallback ||
        setting.name == "data.classes")
      continue;
    rows += html("\n<tr><th>{}<td>{}", setting.name,
                 value.is_string() ? value.get<std::string>() : to_flow_yaml(value));
  }
  return html(
      R"(<h2>Settings</h2><p>These differ from the defaults, since you gave them or the run worked them out.</p><table class="settings">{}</table>)"
      "\n",
      rows);
}

}  // namespace

void write_report(const RunFiles& files, const RunConfig& config, const Dataset& data,
                  const std::string& subject, const Html& content) {
  const std::string date =
      fmt::format("{:%Y-%m-%d}", std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now()));
  const Html opening = html(R"({0}<title>{1} on {2}</title><h1>{1} on {2}</h1>)"
                            "\n"
                            R"(<p class="subject">{3}, trained on {4} {5}. {6}.</p>)"
                            "\n",
                            Html{std::string(kHead)}, config.model.name, data.name, subject,
                            counted(data.train.size() + data.architecture.size(), "image"),
                            config.model.weights ? "from " + *config.model.weights : "from scratch", date);
  write_file(files.report(), (opening + content + settings_section(config.settings)).markup);
}

void write_report(const RunFiles& files, const Review& review, const History* history) {
  const Result& result = review.result;
  // The probe that a run started from is its state at step 0.
  const Html curves = history == nullptr ? Html()
                                         : history->section(result.config.is_multi_label(),
                                                            result.is_probe ? 0 : result.step);
  write_report(files, result.config, result.data, "The exported model is " + result.name,
               verdict_section(review, history) + curves + score_sections(review) + picture_sections(review));
}

void write_suspects(const RunFiles& files, const Result& result) {
  if (result.findings.suspects.empty()) return;
  std::string text = "path,label,suggested,score\n";
  for (const auto& [example, suggested, score] : result.findings.suspects) {
    const Split& split = example.split_in(result.data);
    text += fmt::format("{},{},{},{:.6f}\n", csv_field(split.name_of(example.index)),
                        csv_field(names_of_labels(split.labels_of(example.index), result.data, "|")),
                        csv_field(names_of_labels(suggested, result.data, "|")), score);
  }
  write_file(files.suspects(), text);
}

}  // namespace gradus
