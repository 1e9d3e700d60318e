#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lakefeed/db/source.h"

namespace lakefeed::sync {

/// A source whose rows are not in a database: it can only be scanned, as one stream.
class ReaderSource : public db::Source {
 public:
  ReaderSource(db::Relation relation, db::Moment moment)
      : relation_(std::move(relation)), moment_(std::move(moment)) {}

  const db::Relation& relation() const override { return relation_; }
  const db::Moment& moment() const override { return moment_; }

  bool CanReadAs(int column, const arrow::DataType& type) const override;
  Result<db::RowStreams> Scan(const db::ScanRequest& request) override;
  bool CanFetchBy(const std::vector<db::ScanColumn>& /*key*/) const override { return false; }
  Result<std::unique_ptr<db::RowStream>> Fetch(const db::ScanRequest& request,
                                               const std::vector<db::ScanColumn>& key,
                                               const BatchPtr& keys) override;
  Result<std::optional<std::string>> Watermark(int column, const std::string& filter) override;
  Result<int64_t> Count(const std::string& filter) override;
  Status ConfirmSnapshot() override { return Status::OK(); }

 protected:
  /// Batches that have the request's columns, which are found by name, in their own types.
  virtual Result<ReaderPtr> Read(const db::ScanRequest& request) = 0;

 private:
  db::Relation relation_;
  db::Moment moment_;
};

}  // namespace lakefeed::sync
