#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/conditions.hpp>
#include <mirrorflow/lib/formula/operations.hpp>
#include <mirrorflow/lib/formula/parser.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numbers>
#include <optional>
#include <utility>

namespace mirrorflow {

namespace {

const Operation* usual_function(std::string_view name) {
  const auto found = std::ranges::find(operations(), name, &Operation::name);
  return found == operations().end() ? nullptr : &*found;
}

constexpr std::string_view if_hint = "write if(condition, value if it holds, value if not)";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_name_part(char c) { return is_letter(c) || is_digit(c); }

template <class Map>
void append_names(const Map& map, std::vector<std::string>& names) {
  for (const auto& entry : map) names.push_back(entry.first);
}

class Parser {
 public:
  Parser(std::string_view text, const Scope& scope) : text_(text), scope_(scope) {}

  Expression whole() {
    Expression result = disjunction();
    if (peek() == ')') fail(position_, "this ) closes nothing");
    hint_at_logic();
    if (position_ < text_.size()) {
      const bool factor = is_name_part(peek()) || peek() == '(';
      fail(position_, factor ? "expected an operator; a product needs *" : "expected one of + - * / ^");
    }
    return result;
  }

 private:
  using Part = Expression (Parser::*)();

  Expression disjunction() {
    Expression result = conjunction();
    while (accept_word("or")) {
      const Expression fails = 1 - truth_of(result);
      result = 1 - gated(fails, 1 - truth_of(branch(fails, &Parser::conjunction)));
    }
    return result;
  }

  Expression conjunction() {
    Expression result = negation();
    while (accept_word("and")) result = gated(truth_of(result), truth_of(branch(result, &Parser::negation)));
    return result;
  }

  /// A part that counts only where `condition` holds. If that is nowhere, it need not have a value.
  Expression branch(const Expression& condition, Part part) {
    const bool outer = std::exchange(is_dead_, is_dead_ || condition.is(0));
    Expression result = (this->*part)();
    is_dead_ = outer;
    return result;
  }

  Expression negation() {
    const bool is_users = scope_.values.contains("not") || scope_.fallbacks.contains("not");
    int count = 0;
    while (!is_users && accept_word("not")) ++count;
    Expression value = comparison();
    if (count == 0) return value;
    return count % 2 == 0 ? truth_of(value) : 1 - truth_of(value);
  }

  /// As in Python, a < b < c is a < b and b < c.
  Expression comparison() {
    Expression left = sum();
    std::optional<Expression> all;
    while (const auto sign = accept_comparison()) {
      const Expression right = branch(all.value_or(1), &Parser::sum);
      const bool rises = sign->front() == '<';
      const bool strict = sign->size() == 1;
      Expression holds = rises == strict ? is_below(left, right) : is_below(right, left);
      if (*sign == "==" || *sign == "!=") holds = differs(left, right);
      all = gated(all.value_or(1), strict || *sign == "!=" ? holds : 1 - holds);
      left = right;
    }
    return all.value_or(left);
  }

  std::optional<std::string_view> accept_comparison() {
    for (const std::string_view sign : {"<=", ">=", "==", "!=", "<", ">"}) {
      if (accept(sign)) return sign;
    }
    return std::nullopt;
  }

  /// After `if(`.
  Expression conditional(std::size_t at) {
    const auto expect = [&](std::string_view token) {
      hint_at_logic();
      if (!accept(token)) fail(at, if_hint);
    };
    const Expression holds = truth_of(disjunction());
    expect(",");
    const Expression then = branch(holds, &Parser::disjunction);
    expect(",");
    const Expression otherwise = branch(1 - holds, &Parser::disjunction);
    expect(")");
    return choice(holds, then, otherwise);
  }

  /// Where an operand has ended, and other languages' spellings may follow.
  void hint_at_logic() {
    const std::size_t at = (peek(), position_);
    if (peek() == '=') fail(at, "a comparison is written ==, <= or >=");
    if (peek() == '&' || peek() == '|') fail(at, "conditions are joined by the words and, or");
    if (peek() == '?' || accept_word("if")) fail(at, if_hint);
  }

  Expression sum() {
    Expression result = product();
    while (peek() == '+' || peek() == '-') {
      const std::size_t at = position_++;
      result = checked(at, Expression::apply(text_[at] == '+' ? Op::add : Op::subtract, result, product()));
    }
    return result;
  }

  Expression product() {
    Expression result = signed_factor();
    while (peek() == '*' || peek() == '/') {
      const std::size_t at = position_++;
      const Expression factor = signed_factor();
      if (text_[at] == '/' && factor.is(0) && !is_dead_) fail(at, "this divides by zero");
      result = checked(at, Expression::apply(text_[at] == '*' ? Op::multiply : Op::divide, result, factor));
    }
    return result;
  }

  Expression signed_factor() {
    if (++depth_ > max_formula_nesting)
      fail(position_, fmt::format("nesting is limited to {} levels", max_formula_nesting));
    Expression result;
    if (accept("-")) {
      result = -signed_factor();
    } else {
      result = accept("+") ? signed_factor() : power();
    }
    --depth_;
    return result;
  }

  Expression power() {
    Expression base = atom();
    if (!accept("^") && !accept("**")) return base;
    const std::size_t at = position_ - 1;
    return checked(at, Expression::apply(Op::power, base, signed_factor()));
  }

  Expression atom() {
    if (is_digit(peek()) || peek() == '.') return number();
    if (is_letter(peek())) return name();
    if (!accept("(")) fail(position_, "expected a number, a name or (");
    Expression inner = disjunction();
    hint_at_logic();
    if (!accept(")")) fail(position_, "expected )");
    return inner;
  }

  Expression number() {
    double value = 0;
    const auto [end, error] = std::from_chars(text_.data() + position_, text_.data() + text_.size(), value);
    if (error != std::errc{}) fail(position_, "this is not a number that double precision can hold");
    position_ = end - text_.data();
    return value;
  }

  Expression name() {
    const std::size_t at = position_;
    while (position_ < text_.size() && is_name_part(text_[position_])) ++position_;
    const std::string_view word = text_.substr(at, position_ - at);
    if (accept("(")) return checked(at, word == "if" ? conditional(at) : call(at, word));
    if (const auto found = scope_.unreadable.find(word); found != scope_.unreadable.end())
      fail(at, found->second);
    if (const auto found = scope_.values.find(word); found != scope_.values.end()) return found->second;
    if (word == "pi") return std::numbers::pi;
    if (const auto found = scope_.fallbacks.find(word); found != scope_.fallbacks.end()) return found->second;
    if (word == "if" || usual_function(word) != nullptr || scope_.functions.contains(word))
      fail(at, fmt::format("{0} is a function: write {0}(...)", word));
    std::vector<std::string> known{"pi"};
    append_names(scope_.values, known);
    append_names(scope_.fallbacks, known);
    fail(at, fmt::format("unknown name \"{}\"; {}", word, suggestion(word, known)));
  }

  Expression call(std::size_t at, std::string_view word) {
    const Operation* usual = usual_function(word);
    const auto own = scope_.functions.find(word);
    if (usual == nullptr && own == scope_.functions.end()) {
      if (scope_.values.contains(word))
        fail(at, fmt::format("{} is not a function; a product needs *", word));
      if (word == "ln") fail(at, "the natural logarithm is written log");
      std::vector<std::string> known;
      for (const Operation& entry : operations()) {
        if (!entry.name.empty()) known.emplace_back(entry.name);
      }
      std::ranges::sort(known);
      append_names(scope_.functions, known);
      fail(at, fmt::format("unknown function \"{}\"; {}", word, suggestion(word, known)));
    }
    std::vector<Expression> arguments{disjunction()};
    while (accept(",")) arguments.push_back(disjunction());
    if (!accept(")")) fail(position_, "expected )");
    const std::size_t arity = own != scope_.functions.end() ? own->second.arity : usual->arity;
    if (arguments.size() != arity)
      fail(at, fmt::format("{} takes {} argument{}, not {}", word, arity, arity == 1 ? "" : "s",
                           arguments.size()));
    if (own == scope_.functions.end()) {
      return arity == 1 ? Expression::apply(usual->op, arguments[0])
                        : Expression::apply(usual->op, arguments[0], arguments[1]);
    }
    try {
      return own->second.build(arguments);
    } catch (const InputError& error) {
      fail(at, error.what());
    }
  }

  Expression checked(std::size_t at, Expression part) const {
    if (part->op == Op::constant && !std::isfinite(part->value) && !is_dead_)
      fail(at, "this part has no finite value");
    return part;
  }

  char peek() {
    position_ = std::min(text_.find_first_not_of(" \t\r\n", position_), text_.size());
    return position_ < text_.size() ? text_[position_] : '\0';
  }

  bool accept(std::string_view token) {
    peek();
    if (!text_.substr(position_).starts_with(token)) return false;
    position_ += token.size();
    return true;
  }

  bool accept_word(std::string_view word) {
    peek();
    const std::size_t end = position_ + word.size();
    return (end >= text_.size() || !is_name_part(text_[end])) && accept(word);
  }

  [[noreturn]] void fail(std::size_t at, std::string_view reason) const {
    const std::size_t from = at < 60 ? 0 : at - 60;
    std::string excerpt(text_.substr(from, 100));
    std::ranges::replace_if(excerpt, [](char c) { return c >= 0 && c < ' '; }, ' ');
    refuse("column {}: {}\n    {}\n    {}^", at + 1, reason, excerpt, std::string(at - from, ' '));
  }

  std::string_view text_;
  const Scope& scope_;
  std::size_t position_ = 0;
  int depth_ = 0;
  bool is_dead_ = false;  // within a branch that is never taken
};

}  // namespace

void Scope::define(const std::string& name, const Expression& value) {
  if (name.empty() || !is_letter(name[0]) || !std::ranges::all_of(name, is_name_part)) {
    refuse("\"{}\" is not a name: use letters, digits and _, and start with a letter", name);
  }
  if (name == "pi" || usual_function(name) != nullptr ||
      (functions.contains(name) && functions.at(name).reserves_name) || !values.emplace(name, value).second) {
    refuse("the name \"{}\" is taken; choose another", name);
  }
}

void Scope::define_if_read(const std::string& name, const Expression& value) {
  if (!values.emplace(name, value).second)
    unreadable[name] =
        fmt::format("\"{0}\" is a name of yours, and has another meaning here too; rename your {0}", name);
}

std::set<std::string> names_in(std::string_view text) {
  std::set<std::string> names;
  while (!text.empty()) {
    // A word that starts with a digit or a point is a number, with its exponent's e.
    const auto is_word_part = [](char c) { return is_name_part(c) || c == '.'; };
    const std::string_view word(text.begin(), std::ranges::find_if_not(text, is_word_part));
    if (is_letter(text[0])) names.emplace(word);
    text.remove_prefix(std::max<std::size_t>(word.size(), 1));
  }
  return names;
}

Expression parse_formula(std::string_view text, const Scope& scope) {
  if (text.size() > max_formula_length)
    refuse("the formula has {} characters; the limit is {}", text.size(), max_formula_length);
  return Parser(text, scope).whole();
}

Expression parse_time_formula(std::string_view text) {
  Scope scope;
  scope.define("t", time_input());
  return parse_formula(text, scope);
}

}  // namespace mirrorflow
