#include "lakefeed/history/slots.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "lakefeed/core/arguments.h"
#include "lakefeed/core/hash.h"
#include "lakefeed/db/change_log.h"
#include "lakefeed/history/format/log_mark.h"
#include "lakefeed/history/takeover/target.h"
#include "lakefeed/storage/options.h"
#include "lakefeed/storage/remote/object_storage.h"

namespace lakefeed::history {
namespace {

constexpr size_t kLongestName = 63;
constexpr size_t kLongestLabel = 32;

bool IsAllowed(char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_'; }

}  // namespace

std::string OwnSlotName(const storage::Storage& target) {
  const std::string absolute = target.AbsoluteLocation();
  const std::string_view location =
      std::string_view(absolute).substr(0, absolute.find_last_not_of('/') + 1);
  std::string label = Lower(location.substr(location.rfind('/') + 1, kLongestLabel));
  std::erase_if(label, [](char c) { return !IsAllowed(c); });
  return fmt::format("lakefeed_{}_{}", label, TargetId(target));
}

std::string TargetId(const storage::Storage& target) {
  return fmt::format("{:012x}", HashBytes(storage::IdentityOf(target)) >> 16U);
}

Result<std::string> SlotOfTarget(const std::string& target, const StringMap& storage_options) {
  ARROW_ASSIGN_OR_RAISE(const Target found, FindTarget(target, storage_options));
  const storage::StoragePtr& storage = found.storage;
  ARROW_ASSIGN_OR_RAISE(const delta::Table table, delta::Table::OpenOrEmpty(storage));
  const std::string recorded = RecordedSlot(table);
  return recorded.empty() ? OwnSlotName(*storage) : recorded;
}

Status CheckSlotName(const std::string& name) {
  if (name.size() <= kLongestName && std::ranges::all_of(name, IsAllowed)) return Status::OK();
  return Fail(ErrorKind::kUsage,
              "--slot takes up to {} lower-case letters, digits and underscores, not '{}'",
              kLongestName, name);
}

Result<Json> DropSlot(const Json& arguments, Context& context) {
  Arguments in(arguments);
  const std::string source = in.Text("source").value_or("");
  const std::string target = in.Text("target").value_or("");
  const StringMap storage_options = storage::TakeOptions(in);
  const std::string table = in.Text("table").value_or("");
  std::string slot = in.Text("slot").value_or("");
  if (target.empty() == slot.empty()) in.Reject("give either the target or --slot");
  ARROW_RETURN_NOT_OK(in.Finish());
  if (slot.empty()) {
    ARROW_ASSIGN_OR_RAISE(slot, SlotOfTarget(target, storage_options));
  }
  ARROW_RETURN_NOT_OK(CheckSlotName(slot));
  ARROW_ASSIGN_OR_RAISE(const auto log, db::OpenChangeLog(source, slot, context.cancellation()));
  ARROW_ASSIGN_OR_RAISE(const Names served, log->OtherTables({}));
  if (!target.empty() && table.empty() && served.size() > 1) {
    return Fail(ErrorKind::kUsage,
                "the slot {0} serves {1}; add --table to take one out, or give --slot {0} in place "
                "of the target to drop it for all",
                slot, Join(served));
  }
  ARROW_ASSIGN_OR_RAISE(const bool dropped,
                        table.empty() ? log->Remove() : log->Dismiss(table, db::kLockPatience));
  // A slot without a table would keep the server's log for nobody.
  if (dropped && !table.empty() && served.size() == 1) ARROW_RETURN_NOT_OK(log->Remove());
  return Json{{"slot", slot}, {"dropped", dropped}};
}

}  // namespace lakefeed::history
