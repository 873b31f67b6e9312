#pragma once

#include <mirrorflow/discretize/prove/symbols.hpp>
#include <mirrorflow/lib/gram/certificate.hpp>
#include <mirrorflow/lib/gram/semidefinite.hpp>

namespace mirrorflow::proof {

/// A form's largest value over the problems of a class.
struct Maximum {
  gram::Solution solution;
  /// The premises that the solver had, in the order of its first weights.
  std::vector<std::size_t> used;
  std::vector<Form> forms;

  /// Of those premises, with the solver's weights.
  gram::Certificate certificate(Form claim, const std::vector<Premise>& premises) const;
};

/// The program's own conditions come after the premises. It starts from those in `used`, and adds others that
/// its answer breaks until there is none, or the answer `will_do`.
Maximum maximise(gram::SemidefiniteProgram program, const std::vector<Premise>& premises,
                 std::vector<std::size_t> used,
                 const std::function<bool(const gram::Solution&)>& will_do = {});

std::vector<std::size_t> likely(const std::vector<Premise>& premises);

/// The sum of the squares of the symbols, each over its size.
Form total_square(const std::vector<double>& sizes);

}  // namespace mirrorflow::proof
