#include "lakefeed/delta/maintain/drop.h"

#include <algorithm>
#include <filesystem>

#include "lakefeed/delta/log/listing.h"
#include "lakefeed/delta/maintain/table_files.h"

namespace lakefeed::delta {
namespace {

void RemoveEmptyFolders(const std::filesystem::path& folder) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    if (entry.is_directory(ignored) && !entry.is_symlink(ignored)) RemoveEmptyFolders(entry.path());
  }
  if (!std::filesystem::is_symlink(folder, ignored)) std::filesystem::remove(folder, ignored);
}

}  // namespace

Status DropTable(storage::Storage& storage, const Cancellation& cancellation) {
  ARROW_ASSIGN_OR_RAISE(const auto files,
                        storage.ListFiles("", [](const std::string&) { return true; }));
  const std::string log_folder = fmt::format("{}/", kLogFolder);
  Names log;
  Names others;
  for (const storage::FileInfo& file : files) {
    if (file.path.find("/" + log_folder) != std::string::npos) {
      return Fail(ErrorKind::kUsage, "{} has another table inside it; move that one first",
                  storage.location());
    }
    (file.path.starts_with(log_folder) ? log : others).push_back(file.path);
  }
  if (log.empty()) return Status::OK();
  ARROW_RETURN_NOT_OK(RemoveFiles(storage, others, cancellation));
  // Numbered files go last, and the oldest of them first.
  std::ranges::sort(log, {}, [&](const std::string& path) {
    return std::pair(std::isdigit(static_cast<unsigned char>(path[log_folder.size()])) != 0, path);
  });
  for (const std::string& path : log) {
    ARROW_RETURN_NOT_OK(cancellation.Check());
    ARROW_RETURN_NOT_OK(storage.Remove(path));
  }
  if (!storage.is_remote()) RemoveEmptyFolders(storage.AbsoluteLocation());
  return Status::OK();
}

}  // namespace lakefeed::delta
