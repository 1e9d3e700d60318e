#include "lakefeed/delta/log/actions.h"

#include <algorithm>

namespace lakefeed::delta {

std::string DataFile::DecodedPath() const {
  if (!Contains(path, '%')) return path;
  return PercentDecode(path).value_or(path);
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
