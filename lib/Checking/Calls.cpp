#include "Checking/Calls.h"

#include "Checking/Mapped.h"
#include "Checking/Watcher.h"

#include "llvm/Support/SaveAndRestore.h"

#include <bit>

namespace anytile::checking {

using Word = uint64_t;

/// Null outside a strict launch, where IR may still name these functions.
static thread_local Watcher *watcher = nullptr;

static Word begin(Word state, Word site, Word, Word) {
  auto *program = std::bit_cast<ProgramState *>(state);
  watcher->begin(*static_cast<WatchedProgram *>(program),
                 *std::bit_cast<const Site *>(site));
  return 0;
}

static Word touch(Word address, Word lanes, Word, Word) {
  watcher->touch(address, lanes);
  return 0;
}

static Word permit(Word, Word, Word, Word) { return watcher->permit(); }

static Word finish(Word, Word, Word, Word) {
  return watcher ? watcher->finish() : 0;
}

static Word isUnwritten(Word address, Word, Word, Word) {
  return watcher && watcher->isUnwritten(address);
}

static Word accuse(Word blame, Word, Word, Word) {
  if (watcher)
    watcher->accuse(blame);
  return blame == 0;
}

static Word checkMapping(Word address, Word bytes, Word forWriting, Word) {
  return isMapped(address, bytes, forWriting != 0);
}

const llvm::StringMap<HostFunction> &functions() {
  // With no signature, a function cannot be called from IR.
  static const llvm::StringMap<HostFunction> table = {
      {kBegin, {begin, ""}},
      {kTouch, {touch, ""}},
      {kPermit, {permit, ""}},
      {kFinish, {finish, "ii"}},
      {kIsUnwritten, {isUnwritten, "il"}},
      {kAccuse, {accuse, "ii"}},
      {kIsMapped, {checkMapping, "ilii"}}};
  return table;
}

std::string runStrictly(ProgramFunction function, size_t arenaBytes,
                        const Launch &launch) {
  Watcher own(launch);
  // A signal's handler may launch a kernel too.
  llvm::SaveAndRestore guard(watcher, &own);
  return runInTurns(launch, Threads::One, arenaBytes, [&](Turn &turn) {
    return own.explain(WatchedProgram(turn).run(function, launch));
  });
}

} // namespace anytile::checking
