#include <algorithm>
#include <set>

#include "lakefeed/db/postgres/log/derivation.h"
#include "lakefeed/db/sql.h"

namespace lakefeed::db::postgres {
namespace {

/// Whether `sql` has `name` as a word that `not_before` does not follow. It may err towards yes.
bool Mentions(const std::string& sql, const std::string& name, std::string_view not_before = "") {
  const std::string text = " " + Lower(ReplaceAll(sql, "\"", "")) + " ";
  const std::string word = Lower(ReplaceAll(name, "\"", ""));
  for (size_t at = text.find(word, 1); at < text.size(); at = text.find(word, at + 1)) {
    const char next = text[at + word.size()];
    if (!IsWordByte(text[at - 1]) && !IsWordByte(next) && !Contains(not_before, next)) return true;
  }
  return false;
}

/// Adds the columns that `sql` depends on: generated ones through those that they are made of.
void AddInputs(const PublishedTable& table, const std::string& sql, bool whole_row,
               std::set<int>& generated, std::set<int>& inputs) {
  for (int i = 0; i < std::ssize(table.attributes); ++i) {
    const Attribute& column = table.attributes[i];
    if (!whole_row && !Mentions(sql, column.name)) continue;
    if (column.generation.empty()) {
      inputs.insert(i);
    } else if (generated.insert(i).second) {
      AddInputs(table, column.generation, false, generated, inputs);
    }
  }
}

// The log prints with a type's output function, in UTC. A scan's cast may print otherwise, and
// under a filter it keeps the role's zone.
bool PrintsLikeAScan(const PublishedTable& table, const Attribute& column, const Selection& scan) {
  const Wire wire = column.type.wire;
  if (scan.expression == Quote(column.name)) return true;
  if (!table.request.filter.empty()) return false;
  if (scan.is_array) return wire != Wire::kPrinted && wire != Wire::kBool;
  return column.type.is_array || (wire != Wire::kBool && wire != Wire::kMoney);
}

std::string DerivationSql(const PublishedTable& table, const Derivation& derivation,
                          const std::set<int>& generated) {
  Names arrays = {"$1::int[]"};
  Names aliases = {"n"};
  Names typed = {"n AS \"row number\""};
  for (const int input : derivation.inputs) {
    const Attribute& column = table.attributes[input];
    arrays.push_back(fmt::format("${}::text[]", arrays.size() + 1));
    aliases.push_back(fmt::format("c{}", input));
    typed.push_back(fmt::format("c{}::{}{} AS {}", input, column.base_type, column.collation,
                                Quote(column.name)));
  }
  Names whole = {"*"};
  for (const int index : generated) {
    const Attribute& column = table.attributes[index];
    whole.push_back(fmt::format("({})::{}{} AS {}", column.generation, column.declared_type,
                                column.collation, Quote(column.name)));
  }
  Names results;
  for (const int output : derivation.outputs)
    results.push_back(table.selections[output].expression);
  const std::string& filter = table.request.filter;
  results.push_back(filter.empty() ? "true" : Enclose(filter) + " IS TRUE");
  return fmt::format(
      "SELECT {} FROM (SELECT {} FROM (SELECT {} FROM unnest({}) AS sent({})) AS typed) AS {} "
      "ORDER BY \"row number\"",
      Join(results), Join(whole), Join(typed), Join(arrays), Join(aliases), Quote(table.bare_name));
}

}  // namespace

Derivation PlanDerivation(const PublishedTable& table) {
  const LogRequest& request = table.request;
  Derivation derivation;
  std::set<int> generated;
  std::set<int> inputs;
  AddInputs(table, request.filter, Mentions(request.filter, table.bare_name, "."), generated,
            inputs);
  derivation.filter_inputs.assign(inputs.begin(), inputs.end());
  for (int i = 0; i < std::ssize(request.columns); ++i) {
    const int index = request.columns[i].scan.column;
    if (index == kFormerColumn) continue;
    const Attribute& column = table.attributes[index];
    if (column.generation.empty() && PrintsLikeAScan(table, column, table.selections[i])) continue;
    derivation.outputs.push_back(i);
    AddInputs(table, column.name, false, generated, inputs);
  }
  derivation.inputs.assign(inputs.begin(), inputs.end());
  if (!request.filter.empty() || !derivation.outputs.empty()) {
    derivation.sql = DerivationSql(table, derivation, generated);
  }
  return derivation;
}

Status CheckFilter(Connection& connection, const PublishedTable& table, const Cancellation& stop) {
  const std::string& filter = table.request.filter;
  if (filter.empty()) return Status::OK();
  const std::string words = R"((\mselect\M|(?<=\(\s*)table\M|\mage(?=\s*\()|\msession_user\M|)"
                            R"(\mcurrent_(?:date|time|timestamp|user|role|schema|setting)\M|)"
                            R"(\mlocaltime(?:stamp)?\M|'(?:now|today|yesterday|tomorrow)'))";
  // The other built-in stable functions that take arguments depend on how values print.
  ARROW_ASSIGN_OR_RAISE(const Rows unsteady, connection.Query(R"sql(
      SELECT proname::text FROM pg_catalog.pg_proc
      WHERE proname::text IN (SELECT (regexp_matches(lower($1), '(\w+)"?\s*\(', 'g'))[1])
        AND (provolatile = 'v' OR provolatile = 's' AND (pronargs = 0 OR oid >= 16384))
      UNION ALL SELECT (regexp_matches(lower($1), $2))[1])sql",
                                                              {filter, words}, stop));
  if (unsteady.size() > 0) {
    return Fail(ErrorKind::kUsage,
                "--detect log sees a row only when it changes, so --where must depend on that row "
                "alone, and not on {}; change it, or leave out --detect log",
                unsteady.View(0, 0));
  }
  const Names no_rows(table.derivation.inputs.size() + 1, "{}");
  return About("--where under --detect log",
               connection.Query(table.derivation.sql, no_rows, stop).status());
}

}  // namespace lakefeed::db::postgres
