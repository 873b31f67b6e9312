#include <mirrorflow/discretize/study/schema_members.hpp>

#include <algorithm>

namespace mirrorflow {

namespace members {

KeyValue encode_table(const void* table, const KeyType& type) {
  KeyValue::Table entries;
  for (const SchemaKey& key : *type.keys) {
    KeyValue value = key.get(table, key.type);
    if (key.name.empty()) {
      entries.insert(entries.end(), value.table().begin(), value.table().end());
    } else if (value) {
      entries.emplace_back(key.name, std::move(value));
    }
  }
  return entries.empty() ? KeyValue() : KeyValue::of(std::move(entries));
}

void decode_table(void* table, const KeyValue& value, const KeyType& type) {
  KeyValue::Table others;
  for (const auto& entry : value.table()) {
    if (entry.first.empty() || std::ranges::count(*type.keys, entry.first, &SchemaKey::name) == 0)
      others.push_back(entry);
  }
  const KeyValue rest = KeyValue::of(std::move(others));
  for (const SchemaKey& key : *type.keys) key.set(table, key.name.empty() ? rest : value[key.name], key.type);
}

KeyValue encoded(const SharedMatrix& matrix, const KeyType& /*type*/) {
  return matrix ? KeyValue::of(matrix) : KeyValue();
}

void assign(SharedMatrix& matrix, const KeyValue& value, const KeyType& /*type*/) {
  if (value.list().empty()) {
    matrix = value ? *value.as<SharedMatrix>() : SharedMatrix();
    return;
  }
  Matrix entries(value.list().size(), value.list().size());
  for (Index i = 0; i < entries.rows(); ++i) {
    for (Index j = 0; j < entries.cols(); ++j) entries(i, j) = value.list()[i].list()[j].number();
  }
  matrix = std::move(entries);
}

KeyValue encoded(const NamedFormulas& formulas, const KeyType& /*type*/) {
  return formulas.empty() ? KeyValue() : KeyValue::of(KeyValue::Table(formulas.begin(), formulas.end()));
}

void assign(NamedFormulas& formulas, const KeyValue& value, const KeyType& type) {
  formulas.clear();
  for (const auto& [name, entry] : value.table())
    assign(formulas.emplace_back(name, Formula()).second, entry, type);
}

KeyValue encoded(const std::vector<MethodTable>& methods, const KeyType& type) {
  KeyValue::Table tables;
  // A method's table counts even if it is empty.
  for (const MethodTable& method : methods)
    tables.emplace_back(method.name, KeyValue::of(encode_table(&method, *type.element).table()));
  return tables.empty() ? KeyValue() : KeyValue::of(std::move(tables));
}

void assign(std::vector<MethodTable>& methods, const KeyValue& value, const KeyType& type) {
  const std::vector<MethodTable> earlier = std::exchange(methods, {});
  for (const auto& [name, table] : value.table()) {
    methods.push_back({name});
    decode_table(&methods.back(), table, *type.element);
  }
  for (const MethodTable& method : earlier) {
    if (!method.own_scheme) continue;
    if (!value[method.name]) methods.push_back({method.name});
    std::ranges::find(methods, method.name, &MethodTable::name)->own_scheme = method.own_scheme;
  }
}

}  // namespace members

KeyValue encode(const Study& study) { return members::encode_table(&study, study_schema()); }

void decode(const KeyValue& tables, Study& study) { members::decode_table(&study, tables, study_schema()); }

MethodTable& Study::method_table(const std::string& name) {
  const auto found = std::ranges::find(method, name, &MethodTable::name);
  return found != method.end() ? *found : method.emplace_back(MethodTable{name});
}

}  // namespace mirrorflow
