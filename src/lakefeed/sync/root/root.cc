#include "lakefeed/sync/root/root.h"

#include <algorithm>
#include <filesystem>

#include "lakefeed/history/takeover/target.h"
#include "lakefeed/storage/options.h"
#include "lakefeed/sync/lake/listing.h"
#include "lakefeed/sync/plan/names.h"

namespace lakefeed::sync {

Root::Root(Arguments& in)
    : endpoint_{.locator = in.Text("target").value_or(""),
                .storage_options = storage::TakeOptions(in)} {
  if (endpoint_.locator.empty()) in.Reject("give the folder or URL of a table, or of many");
  const auto select = in.List("select");
  if (select && select->empty()) in.Reject("--select names no table; leave it out to take all");
  select_ = select.value_or(Names());
}

Status Root::List(const Cancellation& cancellation) {
  ARROW_ASSIGN_OR_RAISE(tables_, FindTables(endpoint_, cancellation));
  is_one_table_ = tables_.size() == 1 && tables_[0].name.name.empty();
  if (is_one_table_) {
    ARROW_ASSIGN_OR_RAISE(const auto storage, storage::OpenStorage(location(), storage_options()));
    const std::filesystem::path path(Strip(storage->AbsoluteLocation(), "/"));
    tables_[0].name.name = NameOfFolder(path.filename().string());
  }
  std::erase_if(tables_, [&](const db::ListedTable& table) { return !Selects(table.name); });
  return Status::OK();
}

Status Root::CheckNotEmpty() const {
  if (!tables_.empty()) return Status::OK();
  if (!select_.empty())
    return Fail(ErrorKind::kUsage, "--select matches no table in {}", location());
  return Fail(ErrorKind::kUsage, "there is no Delta table at {}, or in the folders below it",
              location());
}

bool Root::Selects(const db::TableName& name) const {
  return select_.empty() || std::ranges::any_of(select_, [&](const std::string& pattern) {
           return Matches(pattern, name.name) || Matches(pattern, DisplayName(name));
         });
}

Result<delta::Table> Root::Open(const db::ListedTable& table) const {
  return history::OpenTarget({{"target", table.selector}, {"storage_options", storage_options()}});
}

}  // namespace lakefeed::sync
