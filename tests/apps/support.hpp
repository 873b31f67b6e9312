#pragma once

#include "../support.hpp"
#include <mirrorflow/apps/experiment/source.hpp>
#include <mirrorflow/discretize/study.hpp>

namespace mirrorflow::testing {

using Settings = std::vector<std::string>;

inline const std::string small_quadratic = R"([problem]
Q = [[1.845, 0.476, 0.379], [0.476, 0.622, -0.088], [0.379, -0.088, 0.748]]
b = [0.412, 1.043, -0.129]
)";

inline const std::map<std::string, Settings> geometry_settings{
    {"euclidean", {}},
    {"ball", {"problem.geometry=ball", "problem.radius=0.5"}},
    {"box", {"problem.geometry=box", "problem.lower=-0.25", "problem.upper=0.4"}},
    {"simplex", {"problem.geometry=simplex"}}};

inline Settings operator+(Settings first, const Settings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline std::string methods(const std::vector<std::string>& names) {
  return fmt::format("run.methods=[\"{}\"]", fmt::join(names, "\",\""));
}

inline Outcome job(Command command, const std::string& text, const Settings& settings = {}) {
  return run(read_experiment({.name = "test.toml", .text = text, .overrides = settings}, command));
}

inline Outcome simulate(const std::string& text, const Settings& settings = {}) {
  return job(Command::simulate, text, settings);
}
inline Outcome verified(const std::string& text, const Settings& settings = {}) {
  return job(Command::verify, text, settings);
}

inline std::string refusal(const std::string& text, const Settings& settings = {},
                           Command command = Command::simulate) {
  return refusal_of([&] { job(command, text, settings); });
}

inline const Moments& last(const Outcome& outcome, const std::string& quantity, std::size_t method = 0) {
  return outcome.results.methods[method].last(quantity);
}

/// A column of paths.csv for one kept path.
inline Vector kept(const MethodResults& method, const std::string& column, std::size_t path = 0) {
  const Index state = std::ranges::find(method.state_names, column) - method.state_names.begin();
  if (state == std::ssize(method.state_names)) REQUIRE(method.has(column));
  return method.kept.at(path).row(state < std::ssize(method.state_names) ? state
                                                                         : state + method.quantity(column));
}

}  // namespace mirrorflow::testing
