#pragma once

#include <mirrorflow/discretize/kinds/catalog.hpp>
#include <mirrorflow/discretize/order_study.hpp>
#include <mirrorflow/discretize/prove/function_class.hpp>
#include <mirrorflow/discretize/study/description.hpp>
#include <mirrorflow/discretize/verification.hpp>
#include <mirrorflow/lib/data/data_matrix.hpp>

#include <filesystem>

namespace mirrorflow {

enum class Command : std::uint8_t { simulate, compare, verify, order, prove };

inline const std::vector<std::string> command_names{"simulate", "compare", "verify", "order", "prove"};

struct MethodChoice {
  MethodSpec spec;
  std::optional<int> level;  ///< nothing for automatic substeps
};

/// What an experiment was read from. Whoever reads its files fills this in.
struct Inputs {
  std::vector<std::filesystem::path> files;
  std::map<std::string, std::string> checksums;  ///< of those, by the full paths that the resolved study has
  std::string fingerprint;                       ///< of the command, the settings and the data
};

/// A study, checked and ready to run.
struct Experiment {
  Command command = Command::simulate;
  Study given;
  /// With the defaults filled in. Tuned constants and automatic substeps join them when it runs.
  Study resolved;

  std::shared_ptr<const Problem> problem;  ///< in the working basis; null for a plain [sde]
  /// The rotated problem along whose axes the noise is drawn, even if `problem` stays in the user's basis.
  std::shared_ptr<const Problem> noise_axes;
  Model model;
  std::vector<MethodChoice> methods;
  Plan plan;  ///< without entries
  Claims claims;
  std::map<std::string, LyapunovTable> typed_energies;  ///< those claims, in the user's words
  OrderOptions order;
  FunctionClass functions;    ///< that `prove` speaks of
  bool has_stand_in = false;  ///< whether the problem is only there to give `prove` its constants

  Inputs inputs;
  std::vector<std::string> notes;  ///< what the user should know

  const std::string& name() const { return given.origin.name; }
  bool has_gap() const { return problem && problem->is_solved(); }
  bool step_is_given() const { return given.run.dt || given.run.steps; }
  /// Throws the error again, with the place and the value of its key.
  [[noreturn]] void explain(const KeyError& error) const;
  /// Turns each d columns of increments from the user's basis into the one in which noise is drawn, or back.
  Matrix turned_increments(Matrix increments, bool to_working) const;
};

/// Opens the files that a study names. <mirrorflow/apps/files.hpp> has the functions that bring one.
class FileReader {
 public:
  /// A table of columns or, without one, sparse rows with their target.
  struct Data {
    std::shared_ptr<const DataTable> table{};
    SparseRows rows{};
    Vector target{};
  };

  virtual ~FileReader() = default;
  /// `notes` must outlive the table.
  virtual Data read_data(const ProblemTable& problem, std::vector<std::string>& notes) = 0;
  virtual Matrix read_increments(const std::string& name) = 0;
};

/// Fills in every default and checks every input. Bad input throws an InputError, which is a KeyError if one
/// key is to blame. Without `files`, a study that names one is refused.
Experiment resolve(const Study& study, Command command, FileReader* files = nullptr);

}  // namespace mirrorflow
