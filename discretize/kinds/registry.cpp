#include <mirrorflow/discretize/kinds/catalog.hpp>
#include <mirrorflow/lib/error.hpp>

#include <deque>
#include <mutex>

namespace mirrorflow {

/// Each is a function in the method's own file.
std::deque<MethodKind> built_in_kinds() {
  std::deque<MethodKind> kinds = integrator_kinds();
#define MIRRORFLOW_KIND(function) \
  extern MethodKind function();   \
  kinds.push_back(function())
  MIRRORFLOW_KIND(implicit_kind);
  MIRRORFLOW_KIND(hybrid_kind);
  MIRRORFLOW_KIND(three_sequence_kind);
  MIRRORFLOW_KIND(averaged_kind);
  MIRRORFLOW_KIND(formula_kind);
  MIRRORFLOW_KIND(mirror_descent_kind);
  MIRRORFLOW_KIND(ac_sa_kind);
  MIRRORFLOW_KIND(sage_kind);
#undef MIRRORFLOW_KIND
  return kinds;
}

namespace {

struct Registry {
  std::recursive_mutex mutex;
  std::deque<MethodKind> kinds = built_in_kinds();  // they never move
};

Registry& registry() {
  static Registry instance;
  return instance;
}

void check_settings(const MethodKind& kind) {
  std::set<std::string> taken{"kind",     "flow",   "s",     "energy",    "rate",  "offset",
                              "substeps", "update", "state", "allowance", "domain"};
  for (const Setting& setting : kind.settings) {
    if (!taken.insert(setting.name).second)
      refuse("{} cannot have a setting called \"{}\", since that key is taken", kind.name, setting.name);
  }
}

}  // namespace

void register_method(MethodKind kind) {
  if (kind.name.empty() || !kind.make) refuse("a kind of method needs a name, and a function that makes it");
  check_settings(kind);
  const std::scoped_lock lock(registry().mutex);
  std::vector<std::string> names = kind.aliases;
  names.push_back(kind.name);
  for (const std::string& name : names) {
    if (find_kind(name) != nullptr) refuse("there is a method called \"{}\" already", name);
  }
  registry().kinds.push_back(std::move(kind));
}

const MethodKind* find_kind(std::string_view name) {
  const std::scoped_lock lock(registry().mutex);
  for (const MethodKind& kind : registry().kinds) {
    if (kind.name == name || std::ranges::count(kind.aliases, name) > 0) return &kind;
  }
  return nullptr;
}

std::vector<std::string> method_kinds() {
  const std::scoped_lock lock(registry().mutex);
  std::vector<std::string> names;
  for (const MethodKind& kind : registry().kinds) names.push_back(kind.name);
  return names;
}

}  // namespace mirrorflow
