#pragma once

#include <mirrorflow/discretize/study/outcome.hpp>

namespace mirrorflow {

/// What a folder's summary.json says of the folder itself.
struct Manifest {
  std::string fingerprint;
  std::vector<std::string> files;
};

std::string summary_json(const Outcome& outcome, const std::vector<std::string>& files);

struct SweepPoint;
std::string sweep_summary_json(Command command, const std::vector<std::string>& keys,
                               const std::vector<SweepPoint>& points, const Manifest& manifest);

}  // namespace mirrorflow
