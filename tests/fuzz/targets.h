#pragma once

#include <source_location>
#include <stdexcept>
#include <string_view>

#include "lakefeed/core/error.h"

// Each target gives any bytes to one parser, and returns whether they were accepted. It throws if
// the parser breaks a promise.
namespace lakefeed::fuzz {

Status ConnectionString(std::string_view input);
Status Copy(std::string_view input);
Status Csv(std::string_view input);
Status DeletionVector(std::string_view input);
Status JobFile(std::string_view input);
Status LogActions(std::string_view input);
Status Pgoutput(std::string_view input);
Status Predicate(std::string_view input);

inline void Require(const Status& status,
                    std::source_location where = std::source_location::current()) {
  if (status.ok()) return;
  throw std::logic_error(
      fmt::format("{}:{}: {}", where.file_name(), where.line(), status.message()));
}

inline void Require(bool holds, std::source_location where = std::source_location::current()) {
  Require(holds ? Status::OK() : Status::Invalid("this does not hold"), where);
}

}  // namespace lakefeed::fuzz
