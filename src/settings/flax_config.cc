#include "settings/flax_config.h"

#include <algorithm>
#include <optional>
#include <span>

#include "base/error.h"
#include "base/text.h"

namespace gradus {
namespace {

constexpr size_t kDeepest = 16;

struct Token {
  enum class Kind : uint8_t { word, symbol, string, escaped_string };
  bool is(std::string_view other) const { return kind < Kind::string && text == other; }

  Kind kind;
  std::string text;
};

struct Statement {
  int line = 1;
  size_t indent = 0;
  std::vector<Token> tokens;
};

/// Cuts Python into statements, which brackets, backslashes and triple quotes carry over lines.
class Tokenizer {
 public:
  Tokenizer(const std::string& text, std::string source) : source_(std::move(source)) {
    for (const std::string_view line : split_lines(text)) text_ += std::string(line) + "\n";
  }

  std::vector<Statement> statements() {
    std::vector<Statement> all;
    while (at_ < text_.size()) {
      Statement statement{line_, text_.find_first_not_of(" \t", at_) - at_};
      for (size_t depth = 0; at_ < text_.size() && (text_[at_] != '\n' || depth > 0);) {
        if (std::optional<Token> token = next()) {
          if (token->is("(") || token->is("[") || token->is("{")) ++depth;
          if ((token->is(")") || token->is("]") || token->is("}")) && depth > 0) --depth;
          if (depth > kDeepest) throw failure("is nested more than 16 levels deep");
          statement.tokens.push_back(std::move(*token));
        }
      }
      advance(1);
      if (!statement.tokens.empty()) all.push_back(std::move(statement));
    }
    return all;
  }

 private:
  Error failure(std::string_view cause) const { return {fmt::format("{}, line {}", source_, line_), cause}; }

  std::string advance(size_t count) {
    std::string passed = text_.substr(std::min(at_, text_.size()), count);
    line_ += static_cast<int>(std::ranges::count(passed, '\n'));
    at_ += count;
    return passed;
  }

  /// Nothing for a space or a comment.
  std::optional<Token> next() {
    const char first = text_[at_];
    if (first == '"' || first == '\'') return quoted();
    if (first == '#' || first == '\\' || first == ' ' || first == '\t' || first == '\n') {
      const size_t space = first == '\\' ? 2 : 1;
      advance(first == '#' ? text_.find('\n', at_) - at_ : space);
      return std::nullopt;
    }
    const auto is_word = [](char letter) {
      return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '.';
    };
    if (!is_word(first)) return Token{Token::Kind::symbol, advance(1)};
    size_t end = at_;
    while (is_word(text_[end])) ++end;
    return Token{Token::Kind::word, advance(end - at_)};
  }

  Token quoted() {
    const std::string triple(3, text_[at_]);
    const std::string quote = advance(text_.compare(at_, 3, triple) == 0 ? 3 : 1);
    Token token{Token::Kind::string};
    while (at_ >= text_.size() || text_.compare(at_, quote.size(), quote) != 0) {
      if (at_ >= text_.size() || (text_[at_] == '\n' && quote.size() == 1))
        throw failure("a string is not closed");
      if (text_[at_] == '\\') {  // Only these escapes are understood; a string with another is no value.
        advance(1);
        if (std::string_view(R"(\'")").find(text_[at_]) == std::string_view::npos)
          token.kind = Token::Kind::escaped_string;
      }
      token.text += advance(1);
    }
    advance(quote.size());
    return token;
  }

  std::string source_;
  std::string text_;
  size_t at_ = 0;
  int line_ = 1;
};

using Tokens = std::span<const Token>;

/// Takes a number, string, True, False, None, or a list, tuple or dict of them, from the front.
std::optional<Yaml> take_literal(Tokens& rest) {
  const auto take = [&](std::string_view symbol) {
    const bool found = !rest.empty() && rest[0].is(symbol);
    rest = rest.subspan(found ? 1 : 0);
    return found;
  };
  for (const auto [open, close] : {std::pair{"[", "]"}, {"(", ")"}, {"{", "}"}}) {
    if (!take(open)) continue;
    Yaml group{.kind = *open == '{' ? Yaml::Kind::map : Yaml::Kind::list};
    for (bool more = true; !take(close);) {
      std::optional<Yaml> item = more ? take_literal(rest) : std::nullopt;
      if (!item) return std::nullopt;
      group.items.push_back(std::move(*item));
      const bool was_key = group.kind == Yaml::Kind::map && group.items.size() % 2 == 1;
      more = take(was_key ? ":" : ",");
      if (*open == '(' && !more && group.items.size() == 1 && take(close))
        return group.items[0];  // Plain brackets.
    }
    return group.kind == Yaml::Kind::map && group.items.size() % 2 == 1 ? std::nullopt : std::optional(group);
  }

  Yaml scalar{.quoted = !rest.empty() && rest[0].kind == Token::Kind::string};
  const auto continues = [&](const Token& token) {
    if (scalar.quoted) return token.kind == Token::Kind::string;
    const bool after_sign = scalar.text.empty() || scalar.text.ends_with('-') || scalar.text.ends_with('+');
    return token.kind == Token::Kind::word ? after_sign : token.is("-") || token.is("+");
  };
  for (; !rest.empty() && continues(rest[0]); rest = rest.subspan(1)) scalar.text += rest[0].text;
  std::string digits = scalar.text;
  std::erase(digits, '_');
  const bool is_keyword = digits == "True" || digits == "False" || digits == "None";
  return scalar.quoted || is_keyword || parse_number(digits) ? std::optional(scalar) : std::nullopt;
}

bool names_config(const Token& token) {
  return token.kind == Token::Kind::word && (token.text == "config" || token.text.starts_with("config."));
}

/// Whether a statement that is no plain assignment leaves every key as it is.
bool is_harmless(const Statement& statement) {
  const std::vector<Token>& tokens = statement.tokens;
  if (std::ranges::none_of(tokens, names_config) || tokens[0].is("import") || tokens[0].is("from"))
    return true;
  std::string text;
  for (const Token& token : tokens) text += token.text;
  const bool makes_empty =
      tokens.size() == 5 && text.starts_with("config=") && text.ends_with("ConfigDict()");
  return makes_empty || text == "returnconfig" || text == "config.lock()" || text == "returnconfig.lock()";
}

}  // namespace

Yaml parse_flax_config(const std::string& text, const std::string& source) {
  Yaml mapping{.kind = Yaml::Kind::map};
  std::vector<const Statement*> blocks;  // The headers above the statement, such as `def` and `if`.
  bool may_have_returned = false;
  const std::vector<Statement> statements = Tokenizer(text, source).statements();
  for (const Statement& statement : statements) {
    while (!blocks.empty() && blocks.back()->indent >= statement.indent) blocks.pop_back();
    const std::vector<Token>& tokens = statement.tokens;
    const bool in_get_config =
        !blocks.empty() && blocks[0]->tokens.size() > 1 && blocks[0]->tokens[1].is("get_config");
    const bool always_runs = blocks.empty() || (blocks.size() == 1 && in_get_config && !may_have_returned);
    may_have_returned |=
        in_get_config && std::ranges::any_of(tokens, [](const Token& token) { return token.is("return"); });
    if (tokens.back().is(":")) blocks.push_back(&statement);
    if (is_harmless(statement)) continue;

    const bool assigns =
        tokens.size() > 2 && names_config(tokens[0]) && !tokens[0].is("config") && tokens[1].is("=");
    Tokens rest = Tokens(tokens).subspan(assigns ? 2 : 0);
    const std::optional<Yaml> value = assigns && always_runs ? take_literal(rest) : std::nullopt;
    if (!value || !rest.empty()) {
      throw error(fmt::format("{}, line {}", source, statement.line),
                  "gradus reads a Python config and does not run it, so it cannot follow this statement")
          .fix("write each key as config.KEY = LITERAL, directly in get_config() or at the top level");
    }
    mapping.items.push_back(
        {.text = tokens[0].text.substr(std::string_view("config.").size()), .line = statement.line});
    mapping.items.push_back(*value);
  }
  return mapping;
}

}  // namespace gradus
