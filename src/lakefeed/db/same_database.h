#pragma once

#include <string>

namespace lakefeed::db {

/// Whether two locators reach the same tables, whatever their users and options. All databases of
/// a MySQL server count as one. It does not connect, so two names of one host are not found out.
bool IsSameDatabase(const std::string& locator, const std::string& other);

}  // namespace lakefeed::db
