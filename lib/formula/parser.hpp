#pragma once

#include <mirrorflow/lib/formula/expression.hpp>

#include <map>
#include <string_view>

namespace mirrorflow {

inline constexpr std::size_t max_formula_length = 10'000;
inline constexpr int max_formula_nesting = 100;

/// The names that a formula may use, beside `pi` and the usual functions.
struct Scope {
  struct Function {
    std::size_t arity;
    std::function<Expression(std::span<const Expression>)> build;  ///< may refuse its arguments
  };
  std::map<std::string, Expression, std::less<>> values;
  std::map<std::string, Function, std::less<>> functions;

  /// Refuses a name that formulas could not spell, or that is taken.
  void define(const std::string& name, const Expression& value);
};

/// Reads `+ - * / ^` (or `**`), numbers, names and calls. An InputError points at the column.
Expression parse_formula(std::string_view text, const Scope& scope);

/// A formula whose only variable is t.
Expression parse_time_formula(std::string_view text);

}  // namespace mirrorflow
