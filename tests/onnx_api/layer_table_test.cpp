// docs/layers.md is generated here. To rewrite it, run this test with SOFTNEURO_UPDATE_DOCS=1.
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <softneuro/catalog.hpp>
#include <sstream>

#include "../../libsoftneuro/onnx/operator.hpp"
#include "graph/text.hpp"

namespace softneuro {
namespace {

constexpr std::string_view kIntroduction = R"(# Layers and operators

This page is generated from the registries. After a change to either, rewrite it:

```sh
SOFTNEURO_UPDATE_DOCS=1 ctest --preset release -R onnx_api
```

## Layer types

`name?` may be left out and `name...` repeats. A parameter shows its default, if it has one.

| Type | Inputs | Outputs | Parameters | What it does |
|---|---|---|---|---|
)";

std::string code(const Texts& items) { return items.empty() ? "" : "`" + join(items, "`, `") + "`"; }

std::string escaped(std::string_view cell) { return join(split(join(split(cell, '|'), "\\|"), '*'), "\\*"); }

std::string page() {
  std::string text(kIntroduction);
  for (const LayerTypeInfo& type : list_layer_types()) {
    text += format_text("| `{}` | {} | {} | {} | {} |\n", type.name, code(type.inputs), code(type.outputs),
                        code(type.params), escaped(type.summary));
  }
  std::map<std::string_view, std::vector<std::string_view>> by_domain;
  for (const onnx::Operator* entry : onnx::all_operators()) by_domain[entry->domain].push_back(entry->op_type);
  text +=
      "\n## ONNX operators\n\n[ONNX import](onnx.md) gives the limits.\n\n| Domain | Count | Operators "
      "|\n|---|---|---|\n";
  for (const auto& [domain, names] : by_domain) {
    text += format_text("| {} | {} | {} |\n", domain.empty() ? "ai.onnx" : domain, names.size(), join(names, ", "));
  }
  return text;
}

TEST(LayerTable, IsCurrent) {
  constexpr const char* kPath = "docs/layers.md";
  if (std::getenv("SOFTNEURO_UPDATE_DOCS") != nullptr) std::ofstream(kPath) << page();
  std::ostringstream stored;
  stored << std::ifstream(kPath).rdbuf();
  EXPECT_TRUE(stored.str() == page()) << kPath << " is out of date; its first lines say how to rewrite it";
}

}  // namespace
}  // namespace softneuro
