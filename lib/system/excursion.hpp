#pragma once

#include <mirrorflow/lib/system/interrupt.hpp>

#include <new>
#include <utility>

namespace mirrorflow {

/// Whether this thread is trying states that no run asked for, so that a user's function need not warn of
/// overflow.
inline thread_local bool on_excursion = false;

/// What `attempt` gives on such states, or `otherwise` if a user's function refuses them.
template <class Result, class Attempt>
Result excursion(const Attempt& attempt, Result otherwise) {
  struct Scope {
    bool outer = std::exchange(on_excursion, true);
    ~Scope() { on_excursion = outer; }
  } const scope;
  try {
    return attempt();
  } catch (const Stopped&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception&) {
    return otherwise;
  }
}

}  // namespace mirrorflow
