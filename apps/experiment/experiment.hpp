#pragma once

#include <mirrorflow/apps/experiment/record.hpp>
#include <mirrorflow/apps/experiment/source.hpp>
#include <mirrorflow/discretize/kinds/catalog.hpp>
#include <mirrorflow/discretize/order_study.hpp>
#include <mirrorflow/discretize/verification.hpp>

namespace mirrorflow {

enum class Command : std::uint8_t { simulate, compare, verify, order };

inline const std::vector<std::string> command_names{"simulate", "compare", "verify", "order"};

inline constexpr Index max_dimension = 10'000'000;

struct MethodChoice {
  MethodSpec spec;
  std::optional<int> level;  ///< nothing for automatic substeps
};

/// An experiment, checked and ready to run.
struct Experiment {
  Command command = Command::simulate;
  std::string name;
  toml::table given;  ///< the user's tables, with the overrides applied
  /// The user's tables with the defaults filled in so far.
  toml::table resolved;
  Supplied supplied;

  std::shared_ptr<const Problem> problem;  ///< in the working basis; null for a plain [sde]
  /// The rotated problem along whose axes the noise is drawn, even if `problem` stays in the user's basis.
  std::shared_ptr<const Problem> noise_axes;
  Model model;
  std::optional<std::string> own_shrinkage;  ///< the flow's s, if the user gave one
  std::vector<MethodChoice> methods;
  Plan plan;  ///< without entries
  Claims claims;
  OrderOptions order;
  bool step_is_given = false;  ///< by the user, as run.dt or run.steps
  bool tune = false;
  bool keep_increments = false;
  std::vector<double> target_gaps;
  std::vector<Index> coordinates;  ///< of the trajectory figure, if the user chose them

  std::vector<std::filesystem::path> input_files;
  Checksums checksums;             ///< of those, by the full paths that `resolved` has
  std::size_t fingerprint = 0;     ///< of the command, the settings and the data
  std::vector<std::string> notes;  ///< what the user should know

  /// Reads a file that the experiment names.
  std::string read_input(const std::filesystem::path& path);
  /// Turns each d columns of increments from the user's basis into the one in which noise is drawn, or back.
  Matrix turned_increments(Matrix increments, bool to_working) const;
};

/// The table and key of each setting that names a file.
inline constexpr std::array<std::pair<const char*, const char*>, 2> file_keys{
    {{"problem", "data"}, {"run", "increments"}}};

Experiment read_experiment(const Source& source, Command command);

}  // namespace mirrorflow
