#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "lakefeed/files/input_file.h"

namespace lakefeed::files {

struct TextFile {
  InputFile file;
  std::string encoding;  ///< Empty if the whole file is known to be valid UTF-8.
};

Result<TextFile> DetectEncoding(const InputFile& file, const std::optional<std::string>& given,
                                Context& context);

/// "line 12", for the front of a message.
std::string LineName(int64_t line);

/// A window that slides over a file's text, as UTF-8 without a byte-order mark.
class TextStream {
 public:
  static Result<std::unique_ptr<TextStream>> Open(const TextFile& text);

  /// The text that has been read and not consumed. Extend() invalidates it.
  std::string_view rest() const { return std::string_view(window_).substr(consumed_); }
  /// Whether rest() reaches the end of the file.
  bool ended() const { return ended_; }
  /// The line on which rest() begins.
  int64_t line() const { return line_; }

  /// Must not separate CR from LF.
  void Consume(size_t bytes);
  /// Makes rest() longer, unless the file ends. Fails once it is too long to be one row.
  Status Extend();

 private:
  Status Decode();

  TextFile text_;
  std::shared_ptr<arrow::io::InputStream> bytes_;
  std::shared_ptr<void> converter_;
  std::string undecoded_;
  std::string window_;
  size_t consumed_ = 0;
  int64_t line_ = 1;
  bool started_ = false;
  bool ended_ = false;
};

/// A file's whole text, whatever its encoding. Reading ends soon after `max_bytes`, so a longer
/// result says that the file is too large.
Result<std::string> ReadTextUpTo(const std::string& path, size_t max_bytes, Context& context);

}  // namespace lakefeed::files
