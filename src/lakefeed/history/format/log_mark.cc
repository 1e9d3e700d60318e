#include "lakefeed/history/format/log_mark.h"

#include <algorithm>

#include "lakefeed/history/format/history_table.h"

namespace lakefeed::history {
namespace {

constexpr std::string_view kApplicationPrefix = "lakefeed:slot:";
constexpr const char* kCoverage = "logCoverage";
constexpr const char* kFingerprint = "logFingerprint";
constexpr const char* kStorageStamp = "logStorageStamp";
constexpr const char* kColumnStamp = "logColumnStamp";

bool IsMark(const delta::Txn& txn) { return txn.app_id.starts_with(kApplicationPrefix); }

std::string SlotOf(const delta::Txn& txn) { return txn.app_id.substr(kApplicationPrefix.size()); }

}  // namespace

std::string RecordedSlot(const delta::Table& table) {
  const delta::Txn* newest = nullptr;
  for (const delta::Txn& txn : table.snapshot().txns) {
    if (IsMark(txn) && (newest == nullptr || txn.last_updated_ms > newest->last_updated_ms))
      newest = &txn;
  }
  return newest != nullptr ? SlotOf(*newest) : "";
}

// The snapshot's `txn` is not enough: it outlives a RESTORE, and other writers' changes.
std::optional<LogMark> FindLogMark(const delta::Table& table) {
  if (RecordedSlot(table).empty()) return std::nullopt;
  for (int64_t version = table.version(); version >= 0; --version) {
    const auto commit = table.ReadCommit(version);
    if (!commit.ok()) break;
    if (const auto txn = std::ranges::find_if(commit->txns, IsMark); txn != commit->txns.end()) {
      const Json& parameters = Member(commit->commit_info, "operationParameters");
      return LogMark{SlotOf(*txn),
                     txn->version,
                     StringMember(parameters, kCoverage).value_or(""),
                     StringMember(parameters, kFingerprint).value_or(""),
                     txn->last_updated_ms.value_or(0),
                     StringMember(parameters, kStorageStamp).value_or(""),
                     StringMember(parameters, kColumnStamp).value_or("")};
    }
    if (MayChangeCurrentRows(*commit)) break;
  }
  return std::nullopt;
}

std::string LeftSlotNotice(const LogMark& mark) {
  return fmt::format(
      "the server keeps its log for the slot {0} until that is read again, or removed with: "
      "lakefeed drop-slot SOURCE --slot {0}",
      mark.slot);
}

void StageLogMark(const LogMark& mark, delta::Transaction& transaction,
                  delta::Operation& operation) {
  transaction.SetTxn(std::string(kApplicationPrefix) + mark.slot, mark.position);
  operation.parameters[kCoverage] = mark.coverage;
  operation.parameters[kFingerprint] = mark.fingerprint;
  operation.parameters[kStorageStamp] = mark.storage_stamp;
  operation.parameters[kColumnStamp] = mark.column_stamp;
}

}  // namespace lakefeed::history
