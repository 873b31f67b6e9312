#include <mirrorflow/discretize/verify/verdict.hpp>

#include <algorithm>
#include <stdexcept>

namespace mirrorflow {

const char* to_string(Status status) {
  constexpr std::array names{"not-applicable", "holds", "inconclusive", "violated"};
  return names.at(static_cast<std::size_t>(status));
}

Status Verdict::status() const {
  return checks.empty() ? Status::not_applicable : std::ranges::max(checks, {}, &Check::status).status;
}

const Check* Verdict::find(std::string_view check_name) const {
  const auto found = std::ranges::find(checks, check_name, &Check::name);
  return found == checks.end() ? nullptr : &*found;
}

const Check& Verdict::operator[](std::string_view check_name) const {
  if (find(check_name) == nullptr) throw std::out_of_range("no check is called " + std::string(check_name));
  return *find(check_name);
}

bool Verdict::holds(std::string_view check_name) const {
  return find(check_name) != nullptr && find(check_name)->status == Status::holds;
}

}  // namespace mirrorflow
