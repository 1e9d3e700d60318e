#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "lakefeed/files/input_file.h"
#include "lakefeed/files/xlsx/zip.h"

struct XML_ParserStruct;

namespace lakefeed::files::xlsx {

/// Names come without their prefixes, which differ from writer to writer.
struct Element {
  std::string_view name;
  std::string_view parent;
  const char** attributes = nullptr;

  /// Empty if it is absent.
  std::string_view operator[](std::string_view attribute) const;
};

struct XmlHandlers {
  std::function<Status(const Element&)> start;
  /// May be empty. It gets the text since the last tag, and no attributes.
  std::function<Status(const Element&, std::string_view text)> end;
};

/// An XML part of a workbook, parsed piece by piece in bounded memory.
class XmlPart {
 public:
  static Result<std::unique_ptr<XmlPart>> Open(const InputFile& file, const std::string& name,
                                               XmlHandlers handlers);
  static Status Parse(const InputFile& file, const std::string& name, XmlHandlers handlers);

  /// Passes some more elements to the handlers. False once there are none left.
  Result<bool> Advance();

 private:
  Status Start(const char* name, const char** attributes);
  Status End();
  Element Current(const char** attributes) const;
  void AfterTag(const Status& status);
  Status Malformed(std::string_view why) const;

  std::string name_;
  const Cancellation* cancellation_ = nullptr;
  std::unique_ptr<ZipMember> member_;
  std::unique_ptr<XML_ParserStruct, void (*)(XML_ParserStruct*)> parser_{nullptr, nullptr};
  XmlHandlers handlers_;
  Names open_elements_;
  std::string text_;
  int64_t bytes_since_tag_ = 0;
  bool finished_ = false;
  Status status_;
};

}  // namespace lakefeed::files::xlsx
