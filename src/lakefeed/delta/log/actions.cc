#include "lakefeed/delta/log/actions.h"

#include <algorithm>

namespace lakefeed::delta {

std::string DecodePath(const std::string& uri) {
  std::string path = Contains(uri, '%') ? DecodedUrl(uri) : uri;
  if (path.starts_with("file:/")) path.erase(0, path.find_first_not_of('/', path.find('/')) - 1);
  return path;
}

// Nearly every writer puts the count first, which spares parsing the rest.
std::optional<int64_t> DataFile::LoggedRows() const {
  constexpr std::string_view kStart = R"({"numRecords":)";
  std::optional<int64_t> rows;
  if (stats.starts_with(kStart)) {
    const size_t end = stats.find_first_of(",}");
    rows = ParseNumber<int64_t>(std::string_view(stats).substr(kStart.size(), end - kStart.size()));
  }
  if (!rows) rows = IntMember(ParseJson(stats), "numRecords");
  return rows >= 0 ? rows : std::nullopt;
}

std::string DataFile::Key() const {
  std::string key = DecodedPath();
  if (deletion_vector) {
    key += '\0' + deletion_vector->storage_type + deletion_vector->path_or_inline;
    if (deletion_vector->offset) key += '@' + std::to_string(*deletion_vector->offset);
  }
  return key;
}

bool Actions::ChangesData() const {
  return std::ranges::any_of(adds, &DataFile::data_change) ||
         std::ranges::any_of(removes, &DataFile::data_change);
}

}  // namespace lakefeed::delta
