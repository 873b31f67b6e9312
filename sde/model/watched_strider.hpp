#pragma once

#include <mirrorflow/sde/observer.hpp>
#include <mirrorflow/sde/stride.hpp>

namespace mirrorflow {

/// The strides of a method with these observers. Null if it has none, or if one that is code must see every
/// step. The method must outlive it.
std::shared_ptr<const Strider> watched_strider(const Method& method, const Observers& observers);

}  // namespace mirrorflow
