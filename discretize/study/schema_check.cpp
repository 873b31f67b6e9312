#include <mirrorflow/discretize/study/schema.hpp>
#include <mirrorflow/sde/plan.hpp>

#include <algorithm>
#include <bit>

namespace mirrorflow {

namespace {

void check_value(const Field& field, const KeyType& type);

void check_square(const Field& field) {
  if (const auto* shared = field.value().as<SharedMatrix>()) {
    const Matrix& matrix = **shared;
    if (matrix.size() == 0 || matrix.rows() != matrix.cols())
      field.fail(
          fmt::format("it has {} rows of {} numbers, and must be square", matrix.rows(), matrix.cols()));
    if (!matrix.allFinite()) field.fail("its entries must be finite");
    return;
  }
  const std::vector<Field> rows = field.list();
  for (const Field& row : rows) row.numbers(std::ssize(rows), "row of Q");
}

void check_substeps(const Field& field) {
  if (field.is_text() ? field.string() != "auto"
                      : !std::has_single_bit<std::size_t>(field.integer(1, Index{1} << max_level)))
    field.fail("it must be a power of two, or \"auto\"");
}

/// For an unknown key that is at the top of a file, or in one of its tables.
void refuse_if_misplaced(const Field& table, const std::string& key) {
  for (const SchemaKey& home : *study_schema().keys) {
    if (home.type.keys == nullptr || std::ranges::count(*home.type.keys, key, &SchemaKey::name) == 0)
      continue;
    table[key].fail(fmt::format("this key belongs under [{}]{}", home.name,
                                table.parts().empty() ? "" : ", not [" + table.text() + "]"));
  }
}

void check_known_keys(const Field& table, const std::vector<SchemaKey>& keys) {
  std::vector<std::string> known;
  for (const SchemaKey& key : keys) known.emplace_back(key.name);
  const std::vector<std::string> present = table.keys();
  // Which other keys a method takes depends on its kind.
  if (std::ranges::count(known, "") == 0) {
    for (const std::string& key : present) {
      if (table.parts().size() < 2 && std::ranges::count(known, key) == 0) refuse_if_misplaced(table, key);
    }
    table.allow(known);
    if (table.parts().size() > 1 && present.empty()) table.fail("it is empty; its keys are " + listed(known));
  }
  for (const SchemaKey& key : keys) {
    if (!key.name.empty() && table.value()[key.name]) check_value(table[std::string(key.name)], key.type);
  }
}

void check_named(const Field& table, const KeyType& element) {
  std::set<std::string> seen;
  for (const std::string& name : table.keys()) {
    if (!seen.insert(name).second) table[name].fail("that name is given twice");
    check_value(table[name], element);
  }
}

void check_value(const Field& field, const KeyType& type) {
  switch (type.shape) {
    case KeyType::flag:
      field.boolean();
      break;
    case KeyType::whole:
      field.integer(type.least, type.most);
      break;
    case KeyType::number:
    case KeyType::bound:
      field.number(type.shape == KeyType::bound);
      break;
    case KeyType::positive:
      if (!(field.number() > 0)) field.fail("it must be a positive number");
      break;
    case KeyType::not_negative:
      if (field.number() < 0) field.fail("it cannot be negative");
      break;
    case KeyType::text:
      field.string();
      break;
    case KeyType::choice:
      field.choice(type.choices);
      break;
    case KeyType::formula:
      field.formula_text();
      break;
    case KeyType::column:
      if (!field.is_text()) field.integer(0);
      break;
    case KeyType::substeps:
      return check_substeps(field);
    case KeyType::matrix:
      return check_square(field);
    case KeyType::one_or_list:
    case KeyType::list:
      if (type.shape == KeyType::one_or_list && !field.is_list()) return check_value(field, *type.element);
      for (const Field& entry : field.list()) check_value(entry, *type.element);
      break;
    case KeyType::named:
      return check_named(field, *type.element);
    case KeyType::table:
      return check_known_keys(field, *type.keys);
  }
}

}  // namespace

void check_keys(const KeyValue& tables, const Origin& origin) {
  try {
    check_value({tables, {}}, study_schema());
  } catch (const KeyError& error) {
    origin.explain(error, error.key.in(tables));
  }
}

}  // namespace mirrorflow
