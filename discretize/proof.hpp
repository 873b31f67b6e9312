#pragma once

#include <mirrorflow/discretize/prove/decider.hpp>
#include <mirrorflow/discretize/study/description.hpp>

namespace mirrorflow {

/// From the best to the worst.
enum class Decision : std::uint8_t { no_claim, certified, undecided, refuted };

const char* to_string(Decision decision);

/// What `prove` says of one method.
struct Proof {
  struct Claim {
    std::string name;
    Decision decision = Decision::undecided;
    std::string detail{};
    std::string covers{};  ///< if it is certified: "all", or the steps and samples
    double slack = not_a_number;
  };
  struct Energy {
    std::string formula;
    std::string rate;
    std::string offset;
    std::string domain{};
    double bound = not_a_number;  ///< on the measure, for a chain
  };

  std::vector<Claim> claims{};
  /// Of the claims, the worst case, the rate and the energy that was found.
  std::vector<proof::Checked> certificates{};
  std::vector<std::string> notes{};

  double worst_case = not_a_number;  ///< of the measure, after prove.steps
  double attained = not_a_number;
  /// Works out the worst case after fewer steps, which only a figure needs.
  std::function<double(Index steps)> worst_case_after{};
  double rate = not_a_number;
  std::optional<Energy> energy{};
  Index period = 0;  ///< of a cycle that a run was seen to enter

  /// Experiments, by what they show: "worst_case", "counter_example", "cycle" and "energy".
  std::map<std::string, Study> files{};

  Decision decision() const;
};

}  // namespace mirrorflow
