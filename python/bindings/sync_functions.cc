#include "sync_functions.h"

#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "gil.h"

namespace lakefeed::python {
namespace {

namespace nb = nanobind;

/// A batch on its way through Arrow's C interface. Python gets the two addresses.
struct Parcel {
  ArrowArray array{};
  ArrowSchema schema{};

  Parcel() = default;
  Parcel(const Parcel&) = delete;
  Parcel& operator=(const Parcel&) = delete;
  ~Parcel() {
    if (array.release != nullptr) array.release(&array);
    if (schema.release != nullptr) schema.release(&schema);
  }
};

/// The method gives None, or else a message.
template <typename... Args>
Status Invoke(nb::handle functions, ErrorKind kind, const char* method, const Args&... args) {
  return WithGil([&] {
    const auto failure = nb::cast<std::optional<std::string>>(functions.attr(method)(args...));
    return failure ? MakeError(kind, *failure) : Status::OK();
  });
}

Result<BatchPtr> Transform(nb::handle functions, const std::string& name, bool takes_arrow,
                           const arrow::RecordBatch& rows) {
  // Python takes the rows out, and puts its own in their place.
  Parcel parcel;
  ARROW_RETURN_NOT_OK(arrow::ExportRecordBatch(rows, &parcel.array, &parcel.schema));
  ARROW_RETURN_NOT_OK(Invoke(functions, ErrorKind::kFailed, "transform", name, takes_arrow,
                             reinterpret_cast<uintptr_t>(&parcel.array),
                             reinterpret_cast<uintptr_t>(&parcel.schema)));
  ARROW_ASSIGN_OR_RAISE(BatchPtr result, arrow::ImportRecordBatch(&parcel.array, &parcel.schema));
  ARROW_RETURN_NOT_OK(result->ValidateFull());
  return result;
}

}  // namespace

sync::Functions FunctionsOf(nb::handle functions) {
  using OnBatch = std::function<Status(const Json&)>;
  return {.transform = [=](const std::string& name, bool takes_arrow) -> Result<sync::Transform> {
            ARROW_RETURN_NOT_OK(Invoke(functions, ErrorKind::kUsage, "find", name));
            return sync::Transform([=](const BatchPtr& rows) {
              return Transform(functions, name, takes_arrow, *rows);
            });
          },
          .on_batch = [=](const std::string& name) -> Result<OnBatch> {
            ARROW_RETURN_NOT_OK(Invoke(functions, ErrorKind::kUsage, "find", name));
            return OnBatch([=](const Json& result) {
              return Invoke(functions, ErrorKind::kFailed, "on_batch", name, DumpJson(result));
            });
          }};
}

}  // namespace lakefeed::python
