#pragma once

#include <mirrorflow/apps/job.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/random.hpp>

#include <doctest/doctest.h>
#include <fmt/format.h>

namespace mirrorflow::testing {

/// Marks a test whose many paths would take minutes under the sanitizers, where it is left out.
inline const doctest::test_suite long_run("long");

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
  return run_job(read_experiment({.name = "test.toml", .text = text, .overrides = settings}, command));
}

inline Outcome simulate(const std::string& text, const Settings& settings = {}) {
  return job(Command::simulate, text, settings);
}
inline Outcome verified(const std::string& text, const Settings& settings = {}) {
  return job(Command::verify, text, settings);
}

/// The message of the InputError that `work` throws; empty if it throws none.
template <class Work>
std::string refusal_of(Work work) {
  try {
    work();
  } catch (const InputError& error) {
    return error.what();
  }
  return "";
}

inline std::string refusal(const std::string& text, const Settings& settings = {},
                           Command command = Command::simulate) {
  return refusal_of([&] { job(command, text, settings); });
}

inline void check_mentions(const std::string& text, const std::vector<std::string>& parts) {
  for (const std::string& part : parts)
    CHECK_MESSAGE(text.find(part) != std::string::npos, "\"", text, "\" lacks \"", part, "\"");
}

inline const Moments& last(const Outcome& outcome, const std::string& quantity, std::size_t method = 0) {
  return outcome.results.methods[method].last(quantity);
}

inline void check_mean(const Moments& moments, double expected) {
  CHECK_MESSAGE(std::abs(moments.mean - expected) <= 4 * moments.standard_error(), moments.mean, " against ",
                expected);
}

/// A column of paths.csv for one kept path.
inline Vector kept(const MethodResults& method, const std::string& column, std::size_t path = 0) {
  const Index state = std::ranges::find(method.state_names, column) - method.state_names.begin();
  if (state == std::ssize(method.state_names)) REQUIRE(method.has(column));
  return method.kept.at(path).row(state < std::ssize(method.state_names) ? state
                                                                         : state + method.quantity(column));
}

inline Tile normal_tile(Index width, Index components, std::uint64_t seed) {
  Tile tile(width, components);
  RandomStreams(seed, 0, width, Purpose::probing).normals(tile);
  return tile;
}

/// The largest difference, relative to 1 + the size of the second.
template <class First, class Second>
double mismatch(const First& found, const Second& expected) {
  const Tile errors = (found.array() - expected.array()).abs() / (1 + expected.array().abs());
  return errors.allFinite() ? errors.maxCoeff() : infinity;
}

}  // namespace mirrorflow::testing
