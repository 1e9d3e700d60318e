#include "lakefeed/sync/transfer/places.h"

#include "lakefeed/delta/log/schema.h"
#include "lakefeed/storage/location.h"
#include "lakefeed/storage/transfer.h"

namespace lakefeed::sync {
namespace {

const std::string& OwnerOfOptions(const FilePlace& file) {
  return file.table.empty() ? file.path : file.table;
}

}  // namespace

Result<files::InputOptions> TakeInputOptions(Arguments& in) {
  files::InputOptions options = files::ParseInputOptions(in);
  for (const auto& [column, type] : in.Map("types")) {
    ARROW_ASSIGN_OR_RAISE(options.types[column], delta::ParseTypeName(type));
  }
  ARROW_ASSIGN_OR_RAISE(options.budget, Budget::Make(in.Size("memory"), std::nullopt));
  return options;
}

Result<ReaderPtr> OpenRows(const FilePlace& file, files::InputOptions options, Context& context) {
  if (!storage::IsRemote(file.path)) {
    ARROW_ASSIGN_OR_RAISE(const std::string local, storage::LocalPath(file.path));
    return files::OpenInput(local, options, context);
  }
  ARROW_ASSIGN_OR_RAISE(options.bytes,
                        storage::Download(file.path, OwnerOfOptions(file), file.storage_options));
  return files::OpenInput(file.path, options, context);
}

Result<int64_t> SaveRows(arrow::RecordBatchReader& rows, files::Format format,
                         const FilePlace& file, Context& context) {
  if (!storage::IsRemote(file.path)) {
    ARROW_ASSIGN_OR_RAISE(const std::string local, storage::LocalPath(file.path));
    return files::WriteFile(rows, format, local, context);
  }
  ARROW_ASSIGN_OR_RAISE(const auto out, storage::CreateRemoteFile(file.path, OwnerOfOptions(file),
                                                                  file.storage_options));
  ARROW_ASSIGN_OR_RAISE(const int64_t count, files::WriteRows(rows, format, out, context));
  ARROW_RETURN_NOT_OK(out->Close());
  return count;
}

}  // namespace lakefeed::sync
