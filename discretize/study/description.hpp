#pragma once

// A study as its user gives it. Each struct is a table of an experiment file, and each member a key of
// docs/keys.md. What is empty takes its default. The last members of a struct take objects in place of keys.

#include <mirrorflow/discretize/scheme.hpp>
#include <mirrorflow/discretize/study/data_table.hpp>
#include <mirrorflow/discretize/study/key_path.hpp>

namespace mirrorflow {

using Formula = NumberOrText;
/// In order, since one may read those before it.
using NamedFormulas = std::vector<std::pair<std::string, Formula>>;

struct SyntheticTable {
  std::optional<Index> n{};
  std::optional<Index> d{};
  std::optional<Index> seed{};
};

struct EnvelopeTable {
  KeyValue slopes{};
  std::vector<double> offsets{};
  std::optional<double> L{};
  std::optional<double> mu{};
};

struct ProblemTable {
  std::optional<std::string> objective{};
  SharedMatrix Q{};
  std::vector<double> b{};
  Formula f{};
  std::vector<std::string> variables{};
  NamedFormulas parameters{};

  std::optional<std::string> data{};
  SyntheticTable synthetic{};
  NumberOrText target{};
  std::vector<NumberOrText> features{};
  std::optional<bool> header{};
  std::optional<bool> row_names{};
  std::optional<bool> keep_totals{};
  std::optional<std::string> delimiter{};
  std::optional<std::string> decimal{};
  std::optional<bool> comments{};
  std::vector<Index> skip_lines{};
  std::optional<bool> intercept{};
  std::optional<bool> standardize{};
  std::optional<double> ridge{};

  std::optional<std::string> geometry{};
  std::optional<double> radius{};
  KeyValue lower{};
  KeyValue upper{};
  std::vector<double> x0{};
  std::optional<double> L{};
  std::vector<double> optimum{};
  EnvelopeTable envelope{};
  KeyValue vertices{};

  std::shared_ptr<const MemoryTable> own_data{};
  std::shared_ptr<const Objective> own_objective{};
  std::shared_ptr<const Geometry> own_geometry{};
};

struct NoiseTable {
  KeyValue sigma{};
  std::optional<double> q{};
  std::optional<Index> batch{};
};

struct FlowTable {
  std::optional<std::string> name{};
  NamedFormulas parameters{};
  Formula A{};
  Formula beta{};
  Formula s{};
  std::optional<double> mu{};
  std::optional<double> delta{};
};

struct LyapunovTable {
  Formula V{};
  Formula rate{};
  Formula offset{};
  std::optional<std::string> domain{};
};

struct SdeTable {
  std::vector<std::string> state{};
  KeyValue x0{};
  NamedFormulas parameters{};
  std::vector<Formula> drift{};
  KeyValue diffusion{};
  std::optional<std::string> calculus{};
  std::vector<std::string> nonnegative{};
  NamedFormulas observe{};
  std::vector<Formula> exact{};
  LyapunovTable lyapunov{};

  std::shared_ptr<const Sde> own_sde{};
};

struct StartTable {
  std::optional<double> step{};
  KeyValue state{};
  std::vector<double> noise{};
};

struct ClaimTable {
  Formula energy{};
  Formula rate{};
  Formula offset{};
  std::optional<double> exponent{};
  std::optional<bool> ledger{};
  std::optional<std::string> domain{};
  StartTable start{};
};

struct RunTable {
  std::vector<std::string> methods{};
  std::optional<double> t0{};
  std::optional<double> dt{};
  std::optional<double> t1{};
  std::optional<Index> steps{};
  std::optional<Index> paths{};
  std::optional<Index> seed{};
  std::vector<double> save_at{};
  std::vector<Index> save_steps{};
  std::optional<Index> save_every{};
  std::optional<Index> keep_paths{};
  std::optional<std::string> increments{};
  std::optional<bool> keep_increments{};
  std::optional<bool> tune{};
  std::optional<Index> levels{};
  std::optional<double> budget{};

  SharedMatrix own_increments{};
};

struct ProveTable {
  std::optional<double> L{};
  std::optional<double> mu{};
  std::optional<double> distance{};
  std::optional<double> variance{};
  std::optional<std::string> constraint{};
  std::optional<Index> steps{};
  Formula measure{};
};

struct ReportTable {
  std::vector<Index> coordinates{};
  std::vector<double> target_gaps{};
};

struct MethodTable {
  std::string name{};
  std::optional<std::string> kind{};
  NamedFormulas settings{};  ///< those of its kind, such as s; in a file they stand among the other keys
  std::optional<std::string> flow{};
  NumberOrText substeps{};
  NamedFormulas state{};
  std::vector<std::string> update{};
  Formula allowance{};
  Formula energy{};
  Formula rate{};
  Formula offset{};
  std::optional<std::string> domain{};

  std::shared_ptr<const Scheme> own_scheme{};
};

struct Study {
  ProblemTable problem{};
  NoiseTable noise{};
  FlowTable flow{};
  SdeTable sde{};
  ClaimTable claim{};
  RunTable run{};
  ReportTable report{};
  std::vector<MethodTable> method{};
  ProveTable prove{};

  Origin origin{};

  /// The [method] table of this name, which is added if there is none.
  MethodTable& method_table(const std::string& name);
};

}  // namespace mirrorflow
