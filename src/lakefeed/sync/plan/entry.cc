#include "lakefeed/sync/plan/entry.h"

#include <algorithm>

namespace lakefeed::sync {

Entry::Entry(const Job& job, const TableSpec& spec, const std::string& source_default)
    : job_(job),
      spec_(spec),
      source_default_(job.source.default_schema.empty() ? source_default
                                                        : job.source.default_schema) {
  const WrittenName source = SplitName(spec.query.empty() ? spec.source : spec.name);
  source_ = source.table;
  is_pattern_ = source.is_pattern && spec.query.empty();
  if (source_.schema.empty()) source_.schema = source_default_;
  const WrittenName destination = SplitName(spec.destination);
  destination_ = destination.table;
  if (is_pattern_ && destination_.schema.empty() && !destination.is_pattern)
    destination_.schema = destination_.name;
  if (is_pattern_ || (destination.is_pattern && destination_.name == "*"))
    destination_.name.clear();
  if (destination_.schema == "*") destination_.schema.clear();
}

bool Entry::Takes(const db::TableName& table) const {
  return Matches(source_.schema, table.schema) && Matches(source_.name, table.name) &&
         std::ranges::none_of(spec_.exclude, [&](const std::string& pattern) {
           const db::TableName parts = SplitName(pattern).table;
           return Matches(pattern, table.name) ||
                  (Matches(parts.name, table.name) &&
                   (parts.schema.empty() || Matches(parts.schema, table.schema)));
         });
}

bool Entry::IsNarrowerThan(const Entry& other) const {
  const auto covers = [](const db::TableName& wide, const db::TableName& narrow) {
    return Matches(wide.schema, narrow.schema) && Matches(wide.name, narrow.name);
  };
  return covers(other.source_, source_) && !covers(source_, other.source_);
}

// One database's default schema stands for another's: few want `dbo` in PostgreSQL.
std::string Entry::SchemaFor(const std::string& source_schema) const {
  if (!destination_.schema.empty()) return destination_.schema;
  if (spec_.destination == "*") return job_.target.default_schema;
  const bool follows_source = job_.target.default_schema.empty() && destination_.name.empty() &&
                              (!job_.target.engine || source_schema != source_default_);
  return follows_source ? source_schema : job_.target.default_schema;
}

db::TableName Entry::DestinationOf(const db::TableName& table) const {
  return {SchemaFor(table.schema), destination_.name.empty()
                                       ? spec_.table_prefix + table.name + spec_.table_suffix
                                       : destination_.name};
}

bool Entry::CouldFill(const db::TableName& destination, const std::string& target_default) const {
  const std::string& name = destination.name;
  const size_t added = spec_.table_prefix.size() + spec_.table_suffix.size();
  if (!name.empty() && (name.size() <= added || !name.starts_with(spec_.table_prefix) ||
                        !name.ends_with(spec_.table_suffix))) {
    return false;
  }
  return std::ranges::any_of(Names{source_.schema, destination.schema}, [&](const auto& schema) {
    return Matches(source_.schema, schema) &&
           PlaceOf(job_, {SchemaFor(schema), name}, target_default) ==
               PlaceOf(job_, destination, target_default) &&
           (name.empty() ||
            Takes({schema, name.substr(spec_.table_prefix.size(), name.size() - added)}));
  });
}

std::string PlaceOf(const Job& job, const db::TableName& table, const std::string& target_default) {
  const auto engine = job.target.engine;
  if (engine == db::Engine::kSqlite) return FoldCase(table.name);
  const std::string place =
      DisplayName({table.schema.empty() ? target_default : table.schema, table.name});
  return engine == db::Engine::kSqlServer ? FoldCase(place) : place;
}

}  // namespace lakefeed::sync
