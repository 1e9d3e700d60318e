#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "lakefeed/db/source.h"
#include "lakefeed/db/tables.h"

namespace lakefeed::db::sqlite {

/// `locator` is `sqlite:///relative.db`, `sqlite:////absolute.db`, or a plain path.
Result<std::filesystem::path> FindFile(const std::string& locator);

Result<std::unique_ptr<Source>> Open(const std::string& locator, const Selector& selector,
                                     const Cancellation& cancellation);

Result<Json> Describe(const std::string& locator, const Cancellation& cancellation);

Result<TableList> List(const std::string& locator, const std::shared_ptr<Pool>& pool,
                       const Cancellation& cancellation);

}  // namespace lakefeed::db::sqlite
