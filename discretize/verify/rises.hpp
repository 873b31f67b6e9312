#pragma once

// Whether the mean of a quantity rises. A slow rise drowns in the sampling error of neighbouring inspections,
// so it is also taken, path by path, from the last inspection whose number is a multiple of 2, 4, 8 and so
// on.

#include <mirrorflow/discretize/verify/mean_tests.hpp>

namespace mirrorflow {

/// Makes the entry gather the rises of a book's sum; that since the last inspection is entered as `rise`. The
/// sum is carried divided by a weight whose logarithm is `log_weight` of t.
void watch_rises(
    Plan& plan, std::size_t entry, Book book, const std::string& sum,
    const std::function<double(double)>& log_weight = [](double) { return 0.0; });

struct Rise {
  double from;  ///< the two times
  double to;
  double mean;
  double allowed;
};

/// The first rise of the mean that sampling and rounding do not explain, over the shortest span. The mean of
/// the quantity `excuse` at the end of a span, if there is one, is allowed too.
std::optional<Rise> first_mean_rise(const Evidence& evidence, const std::string& excuse = "");

/// The least rise on every step that it would have found.
double least_rise_caught(const Evidence& evidence);

}  // namespace mirrorflow
