#include <algorithm>
#include <chrono>
#include <map>

#include "lakefeed/history/care/chore.h"
#include "lakefeed/sync/plan/names.h"
#include "lakefeed/sync/root/commands.h"
#include "lakefeed/sync/root/root.h"

namespace lakefeed::sync {
namespace {

Json Report(const db::ListedTable& table, const std::string& skipped,
            const Result<history::ChoreResult>& outcome) {
  const history::ChoreResult result = outcome.ValueOr(history::ChoreResult());
  const bool ran = outcome.ok() && skipped.empty();
  return {{"table", DisplayName(table.name)},
          {"location", table.selector},
          {"version", ran ? Json(result.version) : Json()},
          {"committed", result.committed},
          {"keys", result.keys},
          {"rows_removed", result.rows_removed},
          {"files_rewritten", result.files_rewritten},
          {"files_deleted", result.files_deleted},
          {"changes", result.changes},
          {"skipped", skipped.empty() ? Json() : Json(skipped)},
          {"error", outcome.ok() ? Json() : Json(UserMessage(outcome.status()))},
          {"error_kind", outcome.ok() ? Json() : Json(KindName(KindOf(outcome.status())))}};
}

Result<Json> PerformOn(const db::ListedTable& table, const Root& root, const history::Chore& chore,
                       history::ChoreOptions options, Context& context) {
  options.target = table.selector;
  const Result<delta::Table> opened = root.Open(table);
  const std::string skipped = opened.ok() && !root.is_one_table() ? chore.why_not(*opened) : "";
  if (!skipped.empty()) return Report(table, skipped, history::ChoreResult());
  const auto outcome = opened.ok() ? Perform(chore, options, context) : opened.status();
  if (root.is_one_table() || IsKind(outcome.status(), ErrorKind::kCancelled))
    ARROW_RETURN_NOT_OK(About(table.selector, outcome.status()));
  return Report(table, "", outcome);
}

Json Totals(const Json& tables) {
  Json totals = {{"ok", std::ranges::none_of(
                            tables, [](const Json& table) { return table["error"].is_string(); })}};
  for (const char* name : {"keys", "rows_removed", "files_rewritten", "files_deleted"}) {
    int64_t total = 0;
    for (const Json& table : tables) total += IntMember(table, name).value_or(0);
    totals[name] = total;
  }
  return totals;
}

}  // namespace

Result<Json> PerformChore(std::string_view name, const Json& arguments, Context& context) {
  static const std::map<std::string_view, history::Chore (*)(Arguments&)> kChores = {
      {"erase", history::ParseErase},
      {"prune", history::ParsePrune},
      {"migrate", history::ParseMigrate}};
  const auto started = std::chrono::steady_clock::now();
  Arguments in(arguments);
  Root root(in);
  const history::Chore chore = kChores.at(name)(in);
  history::ChoreOptions options{.storage_options = root.storage_options(),
                                .dry_run = in.Flag("dry_run").value_or(false)};
  ARROW_ASSIGN_OR_RAISE(options.budget, Budget::Make(in.Size("memory"), in.Number<int>("workers")));
  ARROW_RETURN_NOT_OK(in.Finish());
  ARROW_RETURN_NOT_OK(root.List(context.cancellation()));
  ARROW_RETURN_NOT_OK(root.CheckNotEmpty());
  Json tables = Json::array();
  for (const db::ListedTable& table : root.tables()) {
    ARROW_ASSIGN_OR_RAISE(Json report, PerformOn(table, root, chore, options, context));
    tables.push_back(std::move(report));
  }
  if (std::ranges::all_of(tables, [](const Json& table) { return table["skipped"].is_string(); })) {
    return Fail(ErrorKind::kUsage, "there is nothing to {} in any table of {}; in {}, {}", name,
                root.location(), StringMember(tables[0], "table").value_or(""),
                StringMember(tables[0], "skipped").value_or(""));
  }
  Json result = Totals(tables);
  result.update({{"dry_run", options.dry_run},
                 {"tables", std::move(tables)},
                 {"seconds", SecondsSince(started)},
                 {"notices", context.notices()}});
  return result;
}

}  // namespace lakefeed::sync
