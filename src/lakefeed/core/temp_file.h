#pragma once

#include "lakefeed/core/error.h"

namespace lakefeed {

/// The descriptor of a new file in TMPDIR. It has no name, so it vanishes when it is closed.
Result<int> OpenTempFile();

/// The failure in `errno`, for a call on such a file.
Status TempFileError();

}  // namespace lakefeed
