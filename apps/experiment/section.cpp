#include <mirrorflow/apps/experiment/section.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace mirrorflow {

namespace {

void add_names(const toml::node& node, std::set<std::string>& names) {
  if (const auto* text = node.as_string()) {
    names.merge(names_in(text->get()));
  } else if (const auto* array = node.as_array()) {
    for (const toml::node& element : *array) add_names(element, names);
  } else if (const auto* table = node.as_table()) {
    for (const auto& entry : *table) add_names(entry.second, names);
  }
}

}  // namespace

std::set<std::string> Field::names() const {
  std::set<std::string> found;
  if (node_ != nullptr) add_names(*node_, found);
  return found;
}

bool Field::is_in_file() const { return node_->source().path && *node_->source().path == *file_; }

void Field::fail(std::string_view rule) const {
  if (node_ == nullptr) refuse("{}: {} is missing; {}", *file_, key_, rule);
  const std::string place = is_in_file() ? fmt::format("{}:{}", *file_, node_->source().begin.line) : *file_;
  if (node_->is_table())
    refuse("{}: {}: {}", place, key_.empty() ? "the experiment" : "[" + key_ + "]", rule);
  std::string value = toml_value(*node_);
  if (value.size() > 80)
    value = value.substr(0, value.find_last_of(" ,", 76) < 76 ? value.find_last_of(" ,", 76) : 1) + " ...";
  refuse("{}: {} is {}; {}", place, key_, value, rule);
}

double Field::number(bool may_be_infinite) const {
  if (node_ == nullptr || !node_->is_number())
    fail(is_text() && is_in_file() ? "it must be a number, without quotes" : "it must be a number");
  const double value = node_->is_integer() ? static_cast<double>(node_->as_integer()->get())
                                           : node_->as_floating_point()->get();
  if (std::isnan(value) || (std::isinf(value) && !may_be_infinite)) fail("it must be finite");
  return value;
}

double Field::positive() const {
  if (node_ == nullptr || !(number() > 0)) fail("it must be a positive number");
  return number();
}

double Field::not_negative() const {
  if (number() < 0) fail("it cannot be negative");
  return number();
}

Index Field::integer(Index least, Index most) const {
  std::optional<Index> value;
  if (node_ != nullptr && node_->is_integer()) value = node_->as_integer()->get();
  if (node_ != nullptr && node_->is_floating_point() && number() == std::round(number()) &&
      std::abs(number()) < 9e18)
    value = static_cast<Index>(number());
  if (value && *value >= least && *value <= most) return *value;
  fail(most == std::numeric_limits<Index>::max()
           ? fmt::format("it must be a whole number, {} or more", least)
           : fmt::format("it must be a whole number from {} to {}", least, most));
}

bool Field::boolean() const {
  if (node_ == nullptr || !node_->is_boolean())
    fail(is_text() && is_in_file() ? "it must be true or false, without quotes" : "it must be true or false");
  return node_->as_boolean()->get();
}

std::string Field::text() const {
  if (!is_text()) fail("it must be text in quotes");
  return node_->as_string()->get();
}

std::string Field::choice(const std::vector<std::string>& choices) const {
  if (!is_text()) fail("it must be one of " + listed(choices));
  if (std::ranges::find(choices, text()) == choices.end()) fail(suggestion(text(), choices));
  return text();
}

std::string Field::formula_text() const {
  if (node_ == nullptr || !(node_->is_number() || is_text()))
    fail("it must be a number or a formula in quotes");
  return is_text() ? text() : fmt::format("{}", number());
}

Expression Field::formula(const Scope& scope) const {
  if (node_ != nullptr && node_->is_number()) return number();
  const std::string written = formula_text();
  return blame([&] { return parse_formula(written, scope); });
}

Expression Field::scalar_formula(const Scope& scope) const {
  Expression value = formula(scope);
  if (value->components > 0) fail("it must be a scalar, and this is a vector; use dot, norm or gap");
  return value;
}

std::vector<Field> Field::list(std::optional<Index> size, std::string_view each) const {
  if (!is_list() || node_->as_array()->empty()) fail("it must be a list in [ ], with at least one entry");
  toml::array& array = *node_->as_array();
  if (size && std::ssize(array) != *size)
    fail(fmt::format("it has {} entries and needs {}, one for each {}", array.size(), *size, each));
  std::vector<Field> fields;
  fields.reserve(array.size());
  for (toml::node& element : array)
    fields.emplace_back(&element, fmt::format("{}[{}]", key_, fields.size() + 1), *file_);
  return fields;
}

Vector Field::numbers(std::optional<Index> size, std::string_view each) const {
  // A large matrix is mostly plain reals, which need no Field each.
  if (is_list() && node_->as_array()->is_homogeneous<double>() &&
      size.value_or(std::ssize(*node_->as_array())) == std::ssize(*node_->as_array())) {
    const toml::array& array = *node_->as_array();
    Vector values =
        Vector::NullaryExpr(std::ssize(array), [&](Index k) { return array[k].as_floating_point()->get(); });
    if (values.allFinite()) return values;
  }
  const std::vector<Field> fields = list(size, each);
  return Vector::NullaryExpr(std::ssize(fields), [&](Index k) { return fields[k].number(); });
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

Section::Section(const Field& field) : Field(field) {
  if (node_ != nullptr && !node_->is_table()) fail("it must be a table");
}

Field Section::operator[](const std::string& key) const {
  return {node_ == nullptr ? nullptr : node_->as_table()->get(key), key_.empty() ? key : key_ + "." + key,
          *file_};
}

std::vector<std::string> Section::keys() const {
  return node_ == nullptr ? std::vector<std::string>{} : keys_in_order(*node_->as_table());
}

void Section::allow(const std::vector<std::string>& known) const {
  for (const std::string& key : keys()) {
    if (std::ranges::find(known, key) == known.end())
      (*this)[key].fail("there is no such key here; " + suggestion(key, known));
  }
}

void Section::allow_one_of(const std::vector<std::string>& rivals) const {
  const std::string* first = nullptr;
  for (const std::string& key : rivals) {
    if (!(*this)[key]) continue;
    if (first != nullptr) (*this)[key].fail(fmt::format("{} is given too; keep one of them", *first));
    first = &key;
  }
}

Section Section::ensure(const std::string& key) const { return with_default(key, toml::table{}); }

void Section::erase(const std::string& key) const {
  if (node_ != nullptr) node_->as_table()->erase(key);
}

void read_parameters(const Section& parameters, Scope& scope) {
  for (const std::string& name : parameters.keys()) {
    const Field field = parameters[name];
    const Expression value = field.formula(scope);
    field.blame([&] {
      if (name == "t") refuse("t is the time; choose another name");
      scope.define(name, value);
    });
  }
}

}  // namespace mirrorflow
