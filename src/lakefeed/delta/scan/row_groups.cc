#include "lakefeed/delta/scan/row_groups.h"

#include <deque>
#include <utility>

#include "lakefeed/storage/background.h"

namespace lakefeed::delta {
namespace {

class FileOpener {
 public:
  using Open = std::function<Result<NextStream>(size_t)>;

  FileOpener(size_t count, Open open, bool ahead)
      : count_(count), open_(std::move(open)), ahead_(ahead) {}

  /// Null after the last.
  Result<NextStream> Next() {
    if (!ahead_) return next_ < count_ ? open_(next_++) : NextStream();
    while (next_ < count_ && opening_.size() < storage::kParallelRequests)
      opening_.emplace_back([this, index = next_++] { return open_(index); });
    if (opening_.empty()) return NextStream();
    Result<NextStream> groups = opening_.front().Wait();
    opening_.pop_front();
    return groups;
  }

 private:
  size_t count_;
  Open open_;
  bool ahead_;
  size_t next_ = 0;
  std::deque<storage::Background<Result<NextStream>>> opening_;
};

}  // namespace

NextStream GroupsInTurn(size_t count, std::function<Result<NextStream>(size_t)> open, bool ahead) {
  return [opener = std::make_shared<FileOpener>(count, std::move(open), ahead),
          groups = NextStream()]() mutable -> Result<ReaderPtr> {
    while (true) {
      ARROW_ASSIGN_OR_RAISE(ReaderPtr group, groups ? groups() : ReaderPtr());
      if (group) return group;
      ARROW_ASSIGN_OR_RAISE(groups, opener->Next());
      if (!groups) return nullptr;
    }
  };
}

ReaderPtr OneAfterAnother(const SchemaPtr& fields, NextStream groups) {
  return MakeReader(
      fields, [groups = std::move(groups), group = ReaderPtr()]() mutable -> Result<BatchPtr> {
        while (true) {
          ARROW_ASSIGN_OR_RAISE(BatchPtr batch, group ? group->Next() : BatchPtr());
          if (batch) return batch;
          ARROW_ASSIGN_OR_RAISE(group, groups());
          if (!group) return nullptr;
        }
      });
}

}  // namespace lakefeed::delta
