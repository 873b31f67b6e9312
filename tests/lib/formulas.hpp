#pragma once

#include "../support.hpp"
#include <mirrorflow/lib/formula/backends/program.hpp>
#include <mirrorflow/lib/formula/parser.hpp>

namespace mirrorflow::testing {

/// t, and two scalars in input tile 0.
inline Scope scope_of(const std::string& first, const std::string& second) {
  Scope scope;
  scope.define("t", time_input());
  scope.define(first, Expression::input({0, 0}));
  scope.define(second, Expression::input({0, 1}));
  return scope;
}

/// At t = 2.
inline double value(const std::string& text) { return Program({parse_time_formula(text)})({2}); }

inline void update_at(double t, const Program& program, Tile& state) {
  Program::Frame frame(state.rows());
  program.update({&t, 1}, frame.writing(0, state.data()));
}

}  // namespace mirrorflow::testing
