include "Transforms/PassBase.td"

def ExportPass : TilePass<"export-linalg"> {
  let summary = "Rewrite Triton IR as linalg on tensors and memref copies";
  let options = [
    Option<"prepare", "prepare", "bool", "true", "Run --anytile-prepare before">
  ];
}
