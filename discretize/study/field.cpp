#include <mirrorflow/discretize/study/field.hpp>

#include <algorithm>
#include <cmath>

namespace mirrorflow {

namespace {

void add_spelled_names(const KeyValue& value, std::set<std::string>& names) {
  if (const auto* text = value.as<std::string>()) names.merge(names_in(*text));
  for (const KeyValue& entry : value.list()) add_spelled_names(entry, names);
  for (const auto& entry : value.table()) add_spelled_names(entry.second, names);
}

}  // namespace

std::set<std::string> Field::names() const {
  std::set<std::string> found;
  add_spelled_names(*value_, found);
  return found;
}

void Field::fail_for_type(const char* rule) const {
  try {
    fail(rule);
  } catch (KeyError& error) {
    error.is_for_quotes = is_text();
    throw;
  }
}

double Field::number(bool may_be_infinite) const {
  if (!value_->is_number()) fail_for_type("it must be a number");
  const double value = value_->number();
  if (std::isnan(value) || (std::isinf(value) && !may_be_infinite)) fail("it must be finite");
  return value;
}

Index Field::integer(Index least, Index most) const {
  std::optional<Index> value;
  if (const auto* whole = value_->as<Index>()) value = *whole;
  if (value_->as<double>() != nullptr && number() == std::round(number()) && std::abs(number()) < 9e18)
    value = static_cast<Index>(number());
  if (value && *value >= least && *value <= most) return *value;
  fail(most == std::numeric_limits<Index>::max()
           ? fmt::format("it must be a whole number, {} or more", least)
           : fmt::format("it must be a whole number from {} to {}", least, most));
}

bool Field::boolean() const {
  if (value_->as<bool>() == nullptr) fail_for_type("it must be true or false");
  return *value_->as<bool>();
}

const std::string& Field::string() const {
  if (!is_text()) fail("it must be text in quotes");
  return *value_->as<std::string>();
}

const std::string& Field::choice(const std::vector<std::string>& choices) const {
  if (!is_text()) fail("it must be one of " + listed(choices));
  if (std::ranges::find(choices, string()) == choices.end()) fail(suggestion(string(), choices));
  return string();
}

std::string Field::formula_text() const {
  if (!value_->is_number() && !is_text()) fail("it must be a number or a formula in quotes");
  return is_text() ? string() : fmt::format("{}", number());
}

Expression Field::formula(const Scope& scope) const {
  if (value_->is_number()) return number();
  const std::string written = formula_text();
  return blame([&] { return parse_formula(written, scope); });
}

Expression Field::scalar_formula(const Scope& scope) const {
  Expression value = formula(scope);
  if (value->components > 0) fail("it must be a scalar, and this is a vector; use dot, norm or gap");
  return value;
}

std::vector<Field> Field::list(std::optional<Index> size, std::string_view each) const {
  need_entries(value_->list().size(), size, each);
  std::vector<Field> fields;
  fields.reserve(value_->list().size());
  for (const KeyValue& entry : value_->list()) fields.emplace_back(entry, *this / fields.size());
  return fields;
}

Vector Field::numbers(Index size, std::string_view each, bool may_be_infinite) const {
  const KeyValue::List& entries = value_->list();
  need_entries(entries.size(), size, each);
  Vector values(size);
  for (std::size_t k = 0; k < entries.size(); ++k) {
    // A large matrix is mostly plain numbers, which need no Field each.
    const bool plain = entries[k].is_number() && std::isfinite(entries[k].number());
    values.data()[k] = plain ? entries[k].number() : Field(entries[k], *this / k).number(may_be_infinite);
  }
  return values;
}

std::vector<std::vector<Expression>> Field::formula_rows(Index count, std::string_view each,
                                                         const Scope& scope) const {
  std::vector<std::vector<Expression>> rows;
  for (const Field& row : list(count, each)) {
    const auto entries =
        row.list(rows.empty() ? std::nullopt : std::optional(std::ssize(rows[0])), "entry of the first row");
    rows.emplace_back();
    for (const Field& entry : entries) rows.back().push_back(entry.formula(scope));
  }
  return rows;
}

std::vector<std::string> Field::keys() const {
  if (*value_ && !is_table()) fail("it must be a table");
  std::vector<std::string> keys;
  for (const auto& entry : value_->table()) keys.push_back(entry.first);
  return keys;
}

void Field::allow(const std::vector<std::string>& known) const {
  for (const std::string& key : keys()) {
    if (std::ranges::find(known, key) == known.end())
      (*this)[key].fail("there is no such key here; " + suggestion(key, known));
  }
}

}  // namespace mirrorflow
