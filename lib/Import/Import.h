// The door through which IR enters. Whatever passes is well formed, within the
// limits, and made only of ops that the rest of the compiler knows.

#pragma once

#include "Dialect/Tile/Tile.h"

namespace anytile {

void registerInputDialects(DialectRegistry &registry);

/// The part of a file that is to be parsed, once it is known to be within the
/// limits.
FailureOr<StringRef> admitText(MLIRContext &context, StringRef text,
                               StringRef name);

/// Only parses and verifies. Returns null after reporting an error.
OwningOpRef<ModuleOp> parseModule(MLIRContext &context, StringRef text,
                                  StringRef name);

/// Parses Triton IR, in custom or generic form, and admits it. `name` stands
/// for the text in diagnostics. Returns null after reporting an error.
OwningOpRef<ModuleOp> importModule(MLIRContext &context, StringRef text,
                                   StringRef name);

/// Checks a parsed module, and translates other spellings of our ops.
LogicalResult admitModule(ModuleOp module);

/// Takes the encodings off TTGIR's types, and removes the ops that change them.
LogicalResult dropEncodings(ModuleOp module);

/// Rewrites the ops and attributes of later versions of Triton as those of 3.6.
void translateVersions(ModuleOp module);

/// Rewrites the front end's markers, `tensor` ops and `tt.cat` as `tile` ops,
/// and the rarer `arith` ops in terms of the common ones.
LogicalResult translateOps(ModuleOp module);

/// The text of a module, with source locations, as Triton can parse it.
std::string printModule(ModuleOp module);

} // namespace anytile
