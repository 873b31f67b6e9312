#pragma once

#include <mirrorflow/discretize/observers/lyapunov.hpp>

namespace mirrorflow {

/// The same discrete method, following the claimed energy. It adds the quantity V.
std::shared_ptr<const Method> with_discrete_claim(std::shared_ptr<const Method> method,
                                                  const LyapunovClaim& claim, const Resolution& resolution);

/// Adds to such an entry the quantity that its check reads.
void prepare_discrete_claim(Plan& plan, std::size_t entry);

/// decay: on every step without noise, else in the mean between inspections.
Verdict check_discrete_claim(const Evidence& evidence, const LyapunovClaim& claim);

}  // namespace mirrorflow
