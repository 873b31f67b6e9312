#pragma once

#include <mirrorflow/apps/output/tables.hpp>

namespace mirrorflow {

/// The problems that the proofs speak of, in a sentence.
std::string class_text(const Experiment& experiment);
/// Each method's verdict, worst case and rate.
Table proof_table(const Outcome& outcome);
/// Each claim with what its certificate covers, or why there is none.
Table claim_table(const Outcome& outcome);
/// The energies that were found, as keys to paste.
Table energy_table(const Outcome& outcome);
/// The inequalities and weights of one certificate for each thing that was proved.
std::vector<Table> certificate_tables(const Outcome& outcome);

std::string printed_proofs(const Outcome& outcome);

}  // namespace mirrorflow
