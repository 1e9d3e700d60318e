#pragma once

#include <vector>

#include "lakefeed/delta/scan/file_reader.h"

namespace lakefeed::delta {

/// Some fields, followed by those that a filter also needs.
class Projection {
 public:
  /// `all` is what the filter was bound to.
  Projection(const SchemaPtr& all, const SchemaPtr& wanted, const Filter& filter);

  const SchemaPtr& fields() const { return fields_; }

  /// The columns of a batch of fields(), each at its place in `all`. The rest are null pointers.
  arrow::ArrayVector Spread(const arrow::RecordBatch& batch) const;

 private:
  SchemaPtr fields_;
  std::vector<int> sources_;  ///< For each field of `all`, its position in `fields_`, or -1.
};

/// The `fields` of those `rows` that pass `filter`. `rows` has the fields of `projection`.
ReaderPtr Filtered(ReaderPtr rows, const Projection& projection, const expr::Expression& filter,
                   const SchemaPtr& fields);

/// The rows of `files` that pass `filter`, in order, read in parallel and in bounded memory.
ReaderPtr ScanFiles(const Table& table, std::vector<DataFile> files, const SchemaPtr& fields,
                    const Filter& filter, const Budget& budget);

/// The same for every file of the table that can have such rows.
ReaderPtr Scan(const Table& table, const SchemaPtr& fields, const Filter& filter,
               const Budget& budget);

}  // namespace lakefeed::delta
