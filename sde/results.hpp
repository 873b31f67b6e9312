#pragma once

#include <mirrorflow/lib/tile/statistics.hpp>
#include <mirrorflow/sde/plan.hpp>

namespace mirrorflow {

/// The statistics of one method's quantities at a list of times.
struct Statistics {
  std::vector<std::string> quantity_names;
  std::vector<std::string> users_names;                 ///< see Outputs
  std::vector<Moments> moments;                         ///< for each time, for each quantity
  std::map<std::string, std::array<Matrix, 2>> groups;  ///< sums and counts: times by groups of paths

  /// -1 if there is none.
  Index quantity(std::string_view quantity_name) const;
  bool has(std::string_view quantity_name) const { return quantity(quantity_name) >= 0; }
  const Moments& at(std::size_t save, std::string_view quantity_name) const;
  const Moments& last(std::string_view quantity_name) const {
    return at(moments.size() / quantity_names.size() - 1, quantity_name);
  }
  bool has(Role role) const;
  /// These two need a quantity with that role.
  const Moments& at(std::size_t save, Role role) const { return at(save, name_of(role)); }
  const Moments& last(Role role) const { return last(name_of(role)); }
  /// Adds those of other paths.
  void merge(const Statistics& other);
};

/// What one method gave on some paths, with its statistics at the saved times.
struct MethodResults : Statistics {
  std::string name;
  std::vector<std::string> state_names;

  std::vector<std::array<double, 3>> bands;  ///< the 5%, 50% and 95% quantiles, in the order of the moments
  Matrix samples;                            ///< a row for each of the first paths, until the bands are made
  std::vector<Matrix> kept;                  ///< for each kept path: state and quantities, by saved time
  Statistics inspected;                      ///< at the plan's inspections
  Incidents incidents;
  std::vector<Walker> ends;   ///< of each tile, if the entry keeps them
  double seconds = 0;         ///< in its steps, added over the threads
  double gradient_calls = 0;  ///< the mean for a path, once the run has ended

  double largest_residual = 0;

  /// Null if it never happened.
  const Incident* incident(std::string_view kind) const;
  Index failed_paths() const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(name, state_names, quantity_names, users_names, moments, bands, samples, groups, kept, incidents,
            seconds, gradient_calls, largest_residual, inspected.quantity_names, inspected.users_names,
            inspected.moments, inspected.groups, ends);
  }
};

struct Results {
  SavePoints saves;
  Index paths = 0;
  std::vector<MethodResults> methods;

  const MethodResults& operator[](std::string_view method_name) const;
};

}  // namespace mirrorflow
