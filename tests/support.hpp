#pragma once

#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/random/random.hpp>
#include <mirrorflow/lib/tile/statistics.hpp>

#include <doctest/doctest.h>
#include <fmt/format.h>

namespace mirrorflow::testing {

/// Marks a test whose many paths would take minutes under the sanitizers, where it is left out.
inline const doctest::test_suite long_run("long");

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

inline void check_mentions(const std::string& text, const std::vector<std::string>& parts) {
  for (const std::string& part : parts)
    CHECK_MESSAGE(text.find(part) != std::string::npos, "\"", text, "\" lacks \"", part, "\"");
}

inline void check_mean(const Moments& moments, double expected) {
  CHECK_MESSAGE(std::abs(moments.mean - expected) <= 4 * moments.standard_error(), moments.mean, " against ",
                expected);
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
