#pragma once

#include <string>
#include <string_view>

#include "lakefeed/history/format/masks.h"
#include "lakefeed/history/format/settings.h"

namespace lakefeed::history {

/// Of a column by its name in the source.
std::optional<Mask> MaskOf(const Shape& shape, const std::string& source_name);

/// For Shape::mask_key_id.
std::string MaskKeyId(std::string_view key);

/// Lets stored hashes stand among a source's text or bytes, so that ApplyMask passes them through.
Result<ArrayPtr> AsAlreadyHashed(const arrow::Array& hashes, const TypePtr& source_type);

/// A failure without the values that the database quotes in it, since one may be a masked column's.
Status WithoutQuotedValues(const Status& status,
                           std::string_view in_their_place = "hidden, as the table has masks");

}  // namespace lakefeed::history
