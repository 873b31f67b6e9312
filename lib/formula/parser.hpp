#pragma once

#include <mirrorflow/lib/formula/expression.hpp>

#include <map>
#include <set>
#include <string_view>

namespace mirrorflow {

inline constexpr std::size_t max_formula_length = 10'000;
inline constexpr int max_formula_nesting = 100;

/// The names that a formula may use, beside `pi` and the usual functions.
struct Scope {
  struct Function {
    std::size_t arity;
    std::function<Expression(std::span<const Expression>)> build;  ///< may refuse its arguments
    bool reserves_name = true;                                     ///< if not, a value may have that name too
  };
  using Values = std::map<std::string, Expression, std::less<>>;
  Values values;
  std::map<std::string, Function, std::less<>> functions;
  /// Read only where `values` lacks the name, so they reserve no word.
  Values fallbacks;
  /// Names that no formula may read, with the reason.
  std::map<std::string, std::string, std::less<>> unreadable;

  /// Refuses a name that formulas could not spell, or that is taken.
  void define(const std::string& name, const Expression& value);
  /// Like define(), but a name that is taken is refused only in a formula that reads it.
  void define_if_read(const std::string& name, const Expression& value);
};

/// Reads `+ - * / ^` (or `**`), comparisons, `and`, `or`, `not`, numbers, names and calls. An InputError
/// points at the column.
Expression parse_formula(std::string_view text, const Scope& scope);

/// The names of values and functions that a formula spells, whether or not it is valid.
std::set<std::string> names_in(std::string_view text);

/// A formula whose only variable is t.
Expression parse_time_formula(std::string_view text);

}  // namespace mirrorflow
