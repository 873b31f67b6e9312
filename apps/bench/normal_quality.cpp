// The generator's tests on 1e9 draws. The unit tests run the same ones on fewer.

#include "normal_scores.hpp"

#include <fmt/format.h>

int main() {
  double worst = 0;
  for (const auto& [name, score] : mirrorflow::normal_scores(1e9, 0)) {
    fmt::print("{:50} {:+.2f}\n", name, score);
    worst = std::max(worst, std::abs(score));
  }
  return worst < 4 ? 0 : 1;
}
