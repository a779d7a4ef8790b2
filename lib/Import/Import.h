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

/// Where the token that starts at `at` ends. A name, a string, a comment and an
/// arrow are each one token, and so is every other character.
size_t endOfToken(StringRef text, size_t at);

/// What can be told of IR without parsing it, so that it may have any op.
struct TextScan {
  /// Stock Triton would refuse it.
  bool needsLegalizing = false;
  /// It has ops that the importer replaces by slower ones.
  bool losesByImport = false;
  bool hasDot = false;
  /// It has ops that crash stock Triton at some shapes or on some GPUs.
  bool mayCrashTriton = false;
};

TextScan scanText(StringRef text);

/// How a release of Triton spells what has changed since 3.6.
struct Spelling {
  /// `gpu.barrier`, not `ttg.barrier`.
  bool gpuBarrier = true;
  /// `!tt.tensordesc<4xf32>`, with no `tensor<>` inside.
  bool flatDescriptors = false;
  /// One `cachePolicy` in place of `cacheModifier` and `evictionPolicy`.
  bool cachePolicies = false;
};

/// What `printModule` printed, as another release reads it.
std::string respell(StringRef text, Spelling spelling);

} // namespace anytile
