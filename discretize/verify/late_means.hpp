// What the end of a run says about trusting the slope of a mean. These read what window_means() measures.
#pragma once

#include <mirrorflow/discretize/verify/resolution.hpp>
#include <mirrorflow/discretize/verify/trend.hpp>

namespace mirrorflow {

/// The mean gap below which a run of this method says nothing more.
double rounding_level(const Evidence& evidence, const Resolution& resolution);
/// Whether a gap ends there, and stays there over the last windows.
bool has_converged(const Evidence& evidence, const std::string& gap, const Resolution& resolution);

/// L over the curvature between the last point and the optimum. Of a quadratic, at most the condition number.
double remaining_condition(const Evidence& evidence);

/// Whether so few paths carry a mean that its standard error says little.
bool few_paths_carry(const Moments& moments);
/// If that is so of the first averaged quantity before it reaches `floor`, and paths not seen could undo its
/// fall: the variance of its logarithm.
std::optional<double> spread_of_rare_paths(const Evidence& evidence, const std::string& quantity,
                                           double floor);

/// The slope of the variance of that quantity over its mean. This goes like the part of the mean that noise
/// causes, even while a transient hides that part.
Estimate noise_slope(const Evidence& evidence, const std::string& quantity);

/// An inconclusive check, with the run that would decide it.
Check wanting_length(const Evidence& evidence, std::string name, const std::string& detail, double factor);
Check wanting_paths(const Evidence& evidence, std::string name, const std::string& detail, double factor);

/// Why a quantity's trend has no curve.
Check without_slope(const Evidence& evidence, std::string name, const std::string& quantity);

}  // namespace mirrorflow
