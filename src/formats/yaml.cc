#include "formats/yaml.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <charconv>
#include <map>
#include <sstream>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace gradus {
namespace {

constexpr size_t kDeepest = 16;
constexpr size_t kMaxValues = 100'000;
constexpr size_t kMaxText = 16 << 20;

/// Builds the tree from the parser's events, which unlike its own tree keep repeated keys.
class Builder : public YAML::EventHandler {
 public:
  Builder(std::string_view text, std::string_view source) : text_(text), source_(source) {}
  std::vector<Yaml>& documents() { return open_[0].node.items; }

  void OnDocumentStart(const YAML::Mark& mark) override {  // At a stray comma the parser stands still.
    if (std::exchange(document_start_, mark.pos) == mark.pos)
      throw YAML::Exception(mark, "an unexpected character");
  }
  void OnDocumentEnd() override {}
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    add({.text = text, .quoted = tag == "!", .line = mark.line + 1}, anchor);
  }
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    std::string spelling;
    for (const char* word : {"null", "Null", "NULL", "~"}) {
      if (text_.substr(std::min<size_t>(mark.pos, text_.size())).starts_with(word)) spelling = word;
    }
    add({.text = spelling, .line = mark.line + 1}, anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!anchors_.contains(anchor)) throw failure(mark.line + 1, "an alias refers to itself");
    add(anchors_[anchor], YAML::NullAnchor, true);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(Yaml::Kind::list, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(Yaml::Kind::map, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

  Error failure(int line, std::string_view cause) const {
    return {fmt::format("{}, line {}", source_, line), cause};
  }

 private:
  struct Open {
    Yaml node;
    YAML::anchor_t anchor = YAML::NullAnchor;
    std::map<std::string, int> key_lines;
  };

  void open(Yaml::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    open_.push_back({{.kind = kind, .line = mark.line + 1}, anchor});
    count(open_.back().node, open_.size() - 1, false);
  }

  void close() {
    Open done = std::move(open_.back());
    open_.pop_back();
    add(std::move(done.node), done.anchor);
  }

  /// An alias counts as all that it stands for, so a few lines cannot unfold into gigabytes.
  void count(const Yaml& node, size_t depth, bool with_items) {
    if (depth > kDeepest) throw failure(node.line, "is nested more than 16 levels deep");
    letters_ += node.text.size();
    if (++values_ > kMaxValues || letters_ > kMaxText) {
      throw failure(node.line, "holds more than 100,000 values or 16 MiB of text");
    }
    for (size_t i = 0; with_items && i < node.items.size(); ++i) count(node.items[i], depth + 1, true);
  }

  void add(Yaml node, YAML::anchor_t anchor, bool is_alias = false) {
    if (is_alias || node.kind == Yaml::Kind::scalar) count(node, open_.size() - 1, true);
    if (anchor != YAML::NullAnchor) anchors_[anchor] = node;
    Open& parent = open_.back();
    if (parent.node.kind == Yaml::Kind::map && parent.node.items.size() % 2 == 0) {
      if (node.kind != Yaml::Kind::scalar) throw failure(node.line, "a key must be a plain word");
      const auto [first, is_new] = parent.key_lines.emplace(node.text, node.line);
      if (!is_new) {
        throw failure(node.line, fmt::format("\"{}\" is already set on line {}", node.text, first->second))
            .fix("keep one of the two");
      }
    }
    parent.node.items.push_back(std::move(node));
  }

  std::string_view text_;
  std::string_view source_;
  std::vector<Open> open_{1};
  std::map<YAML::anchor_t, Yaml> anchors_;
  int document_start_ = -1;
  size_t values_ = 0;
  size_t letters_ = 0;
};

/// JSON writes a character past U+FFFF as two escapes, and YAML as one.
std::string with_surrogates_joined(std::string text) {
  const auto half = [&](size_t at, uint32_t first) {
    uint32_t code = 0;
    if (text.size() >= at + 6 && text.compare(at, 2, "\\u") == 0)
      std::from_chars(&text[at + 2], &text[at + 6], code, 16);
    return code - first;
  };
  for (size_t at = text.find('\\'); at != std::string::npos; at = text.find('\\', at + 2)) {
    const uint32_t high = half(at, 0xD800);
    const uint32_t low = half(at + 6, 0xDC00);
    if (high < 0x400 && low < 0x400)
      text.replace(at, 12, fmt::format("\\U{:08x}", 0x10000 + (high << 10) + low));
  }
  return text;
}

/// The text with LF line ends. The parser takes some tab indents as part of a value, so they stop here.
std::string checked_lines(const std::string& text, const std::string& source) {
  const bool is_json = trim(text).starts_with('{');
  std::string joined;
  int number = 0;
  for (const std::string_view line : split_lines(text)) {
    const std::string place = fmt::format("{}, line {}", source, ++number);
    const std::string_view content = trim(line);
    if (line.find('\0') != std::string_view::npos)
      throw error(place, "is not text").fix("save the file as UTF-8");
    if (content.empty() || content.starts_with('#')) {
      joined += std::string(content) + "\n";
      continue;
    }
    if (!is_json && line.find('\t') < line.find_first_not_of(" \t"))
      throw error(place, "is indented with a tab").fix("indent with spaces");
    joined += std::string(line) + "\n";
  }
  joined.erase(joined.find_last_not_of('\n') +
               1);  // Before a last newline, the parser accepts an open quote.
  return is_json ? with_surrogates_joined(joined) : joined;
}

}  // namespace

const Yaml* Yaml::find(std::string_view key) const {
  for (size_t i = 0; kind == Kind::map && i < items.size(); i += 2) {
    if (items[i].text == key) return &items[i + 1];
  }
  return nullptr;
}

bool Yaml::is_null() const {
  const std::string word = lower_case(text);
  return kind == Kind::scalar && !quoted && (word.empty() || word == "~" || word == "null" || word == "none");
}

Yaml parse_yaml(const std::string& text, const std::string& source) {
  const std::string lines = checked_lines(text, source);
  std::istringstream stream(lines);
  Builder builder(lines, source);
  try {
    for (YAML::Parser parser(stream); parser.HandleNextDocument(builder);) {
    }
  } catch (const YAML::Exception& failure) {
    throw builder.failure(failure.mark.line + 1, "is not valid YAML: " + failure.msg)
        .fix("check the indents, colons, quotes and brackets there");
  }
  std::vector<Yaml>& documents = builder.documents();
  while (documents.size() > 1 && documents.back().is_null()) documents.pop_back();
  if (documents.size() > 1)
    throw builder.failure(documents[1].line, "a second document starts").fix("put it in a file of its own");
  return documents.empty() ? Yaml{} : std::move(documents[0]);
}

}  // namespace gradus
