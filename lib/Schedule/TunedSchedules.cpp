#include "HloGpu/Schedule/TunedSchedules.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;
using namespace hlogpu;
namespace json = llvm::json;

constexpr int64_t kVersion = 1;

namespace hlogpu {

static bool fromJSON(const json::Value &value, TunedSchedules::Entry &entry, json::Path path) {
  json::ObjectMapper fields(value, path);
  return fields && fields.map("schedules", entry.schedules) &&
         fields.mapOptional("kernel", entry.kernel) &&
         fields.mapOptional("us", entry.microseconds) &&
         fields.mapOptional("untuned_us", entry.untunedMicroseconds);
}

static bool fromJSON(const json::Value &value, TunedSchedules &tuned, json::Path path) {
  json::ObjectMapper fields(value, path);
  int64_t version = 0;
  if (!fields || !fields.map("version", version))
    return false;
  if (version != kVersion)
    path.field("version").report("a newer HloGpu wrote this version");
  return version == kVersion && fields.map("fusions", tuned.entries);
}

} // namespace hlogpu

llvm::Expected<TunedSchedules> TunedSchedules::read(const std::string &path) {
  auto file = llvm::MemoryBuffer::getFile(path);
  if (file.getError() == std::errc::no_such_file_or_directory)
    return TunedSchedules();
  if (!file)
    return llvm::createFileError(path, file.getError());
  // Some editors begin a file with a byte order mark.
  StringRef text = (*file)->getBuffer();
  text.consume_front("\xEF\xBB\xBF");
  llvm::Expected<TunedSchedules> tuned = json::parse<TunedSchedules>(text, "file");
  return tuned ? std::move(tuned) : llvm::createFileError(path, tuned.takeError());
}

void TunedSchedules::print(raw_ostream &stream) const {
  auto getNumber = [](double microseconds) { return llvm::formatv("{0:f1}", microseconds).str(); };
  json::OStream out(stream, /*IndentSize=*/2);
  out.object([&] {
    out.attribute("version", kVersion);
    out.attributeObject("fusions", [&] {
      for (const auto &[key, entry] : entries)
        out.attributeObject(key, [&, &entry = entry] {
          out.attribute("kernel", json::fixUTF8(entry.kernel));
          out.attribute("schedules", entry.schedules);
          for (auto [name, time] :
               {std::pair("us", entry.microseconds), {"untuned_us", entry.untunedMicroseconds}}) {
            out.attributeBegin(name);
            out.rawValue(getNumber(time));
            out.attributeEnd();
          }
        });
    });
  });
  stream << "\n";
}

std::string TunedSchedules::getKey(kernel::FusionOp fusion, const PlanOptions &options) {
  // On its own, the body's values have the same numbers wherever the fusion stands.
  OpBuilder b(fusion.getContext());
  OwningOpRef<kernel::FusionOp> bare =
      kernel::FusionOp::create(b, fusion.getLoc(), TypeRange(), "", ValueRange(), nullptr);
  IRMapping mapping;
  fusion.getBody().cloneInto(&bare->getBody(), mapping);
  std::string text = llvm::formatv("{0} {1}\n", options.maxUnroll, options.deterministic);
  llvm::raw_string_ostream stream(text);
  bare->print(stream,
              OpPrintingFlags().printGenericOpForm().useLocalScope().enableDebugInfo(false));
  return options.target.name + "/" +
         llvm::toHex(llvm::BLAKE3::hash<12>(llvm::arrayRefFromStringRef(text)),
                     /*LowerCase=*/true);
}
