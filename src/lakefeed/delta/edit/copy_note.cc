#include "lakefeed/delta/edit/copy_note.h"

#include <utility>

#include "lakefeed/core/budget.h"
#include "lakefeed/delta/log/commit_info.h"
#include "lakefeed/delta/scan/deletion_vector.h"

namespace lakefeed::delta {
namespace {

constexpr int64_t kMinCopiedRows = 10'000;
constexpr int64_t kMaxNoteBytes = 128 * kKiB;

}  // namespace

std::optional<CopyNote> CopyNote::Of(const Actions& commit) {
  const Json& json = Member(commit.commit_info, kCopyNoteMember);
  if (!Member(json, "from").is_object()) return std::nullopt;
  CopyNote note;
  int64_t balance = 0;
  for (const DataFile& file : commit.removes) {
    const Json& vector = Member(Member(json, "from"), file.path.c_str());
    if (vector.is_null()) continue;
    const auto rows = file.LoggedRows();
    const int64_t left = IntMember(vector, "cardinality").value_or(-1);
    if (!rows || left < 0) return std::nullopt;
    balance += *rows - left;
    note.left_behind[file.path] = {"i", StringMember(vector, "leftBehind").value_or(""),
                                   std::nullopt, IntMember(vector, "sizeInBytes").value_or(0),
                                   left};
  }
  const Names named = StringsOf(Member(json, "to"));
  note.copies.insert(named.begin(), named.end());
  for (const DataFile& file : commit.adds) {
    if (note.copies.contains(file.path)) balance -= file.LoggedRows().value_or(0);
  }
  return balance == 0 ? std::optional(std::move(note)) : std::nullopt;
}

void CopyRecorder::NoteRewritten(const DataFile& file, const RowSet& left_behind) {
  const std::scoped_lock lock(mutex_);
  if (note_bytes_ > kMaxNoteBytes) return;
  const DeletionVector& vector = note_.left_behind[file.path] = InlineDeletionVector(left_behind);
  note_bytes_ += std::ssize(file.path) + std::ssize(vector.path_or_inline);
}

void CopyRecorder::NoteCopy(const DataFile& file) {
  const std::scoped_lock lock(mutex_);
  note_.copies.insert(file.path);
  note_bytes_ += std::ssize(file.path);
  copied_rows_ += file.LoggedRows().value_or(0);
}

void CopyRecorder::AddTo(Json& commit_info) const {
  if (copied_rows_ < kMinCopiedRows || note_bytes_ > kMaxNoteBytes) return;
  Json from = Json::object();
  for (const auto& [path, vector] : note_.left_behind) {
    from[path] = {{"leftBehind", vector.path_or_inline},
                  {"sizeInBytes", vector.size_in_bytes},
                  {"cardinality", vector.cardinality}};
  }
  commit_info[kCopyNoteMember] = {{"from", std::move(from)}, {"to", note_.copies}};
}

}  // namespace lakefeed::delta
