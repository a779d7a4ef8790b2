#include "Target/Xe/BlockPlan.h"

#include "llvm/Support/FormatVariadic.h"

namespace anytile::xe {

using namespace llvm;

/// The shapes of `cl_intel_subgroup_2d_block_io`, but for one row of 8 words,
/// which fills half a sub-group.
static SmallVector<Message> legalMessages(const BlockRequest &request) {
  SmallVector<Message> messages;
  auto add = [&](Message::Kind kind, unsigned bits, unsigned width,
                 unsigned shortest, unsigned tallest,
                 ArrayRef<unsigned> counts) {
    for (unsigned height = shortest; height <= tallest; height *= 2)
      for (unsigned count : counts)
        if (bits >= request.elementBits)
          messages.push_back({kind, bits, width, height, count});
  };
  if (request.isStore) {
    add(Message::Store, 8, 32, 1, 8, {1});
    for (unsigned bits : {8, 16, 32})
      add(Message::Store, bits, 16, 1, 8, {1});
    return messages;
  }
  add(Message::Load, 8, 32, 1, 32, {1, 2});
  add(Message::Load, 16, 16, 1, 32, {1, 2});
  add(Message::Load, 32, 8, 2, 32, {1, 2});
  add(Message::Load, 32, 16, 1, 32, {1});
  add(Message::Vnni, 8, 16, 32, 32, {1, 2, 4});
  add(Message::Vnni, 16, 16, 16, 32, {1, 2});
  add(Message::Load, 8, 16, 8, 32, {4});
  add(Message::Transpose, 32, 8, 16, request.wideTranspose ? 32 : 16, {1});
  return messages;
}

LinearLayout Message::layout(unsigned elementBits) const {
  auto along = [](StringRef output, StringRef input, unsigned size) {
    return LinearLayout::identity(size, input, output);
  };
  LinearLayout start = along("y", kOffset, 1) * along("x", kIteration, 1) *
                       along("x", kOffset, bits / elementBits);
  if (kind == Transpose)
    return start * along("y", kLane, kSubGroup) *
           along("y", kOffset, height / kSubGroup) * along("x", kOffset, width);
  unsigned across = std::min(width, kSubGroup), down = kSubGroup / across;
  return start * along("x", kOffset, width / across) *
         along("x", kLane, across) * along("y", kLane, down) *
         along("y", kOffset, height / down) * along("x", kIteration, count);
}

std::string Message::str() const {
  constexpr std::array kNames = {"load", "vnni", "transpose", "store"};
  return formatv("{0} {1}-bit {2}x{3}x{4}", kNames[kind], bits, height, width,
                 count);
}

SmallVector<uint32_t> BlockPlan::registersOf(uint32_t load) const {
  SmallVector<uint32_t> registers;
  for (uint32_t iteration : seq(message.count))
    for (uint32_t offset : seq(1U << shuffle.bases(kOffset).size()))
      registers.push_back(shuffle.apply(
          {{kOffset, offset}, {kIteration, iteration}, {kLoad, load}})[0]);
  return registers;
}

static std::optional<BlockPlan> planWith(const Message &message,
                                         const LinearLayout &tile,
                                         unsigned elementBits) {
  // Its outputs are the tile's `register`, `lane` and `warp`.
  std::optional<LinearLayout> placed =
      message.layout(elementBits).invertAndCompose(tile);
  if (!placed || tile.bases(kLane).size() != Log2_32(kSubGroup))
    return std::nullopt;
  for (auto [bit, basis] : enumerate(placed->bases(kLane)))
    if (basis != LinearLayout::Point{0, 1U << bit, 0})
      return std::nullopt;
  LinearLayout::Inputs inputs = placed->getInputs();
  uint32_t covered = 0;
  for (StringRef name : {kOffset, kIteration})
    for (const LinearLayout::Point &basis : placed->bases(name)) {
      if (!isPowerOf2_32(basis[0]) || basis[1] != 0 || basis[2] != 0)
        return std::nullopt;
      covered |= basis[0];
    }
  LinearLayout::Input loads{kLoad.str()}, warps{kWarp.str()};
  for (size_t bit : seq(tile.bases(kRegister).size()))
    if (!(covered >> bit & 1))
      loads.bases.push_back({1U << bit, 0, 0});
  for (size_t bit : seq(tile.bases(kWarp).size()))
    warps.bases.push_back({0, 0, 1U << bit});
  inputs.append({loads, warps});
  LinearLayout all(inputs, placed->getOutputs());
  erase_if(inputs, [](const LinearLayout::Input &it) {
    return it.name == kLane || it.name == kWarp;
  });
  for (LinearLayout::Input &input : inputs)
    for (LinearLayout::Point &basis : input.bases)
      basis.resize(1);
  return BlockPlan{message,
                   all.compose(tile).value_or(all),
                   {inputs, {placed->getOutputs()[0]}}};
}

std::optional<BlockPlan> planBlocks(const LinearLayout &tile,
                                    const BlockRequest &request) {
  auto cost = [&](const BlockPlan &plan) {
    return std::tuple(plan.messages(), plan.message.bits != request.elementBits,
                      request.prefersVnni &&
                          plan.message.kind != Message::Vnni);
  };
  std::optional<BlockPlan> best;
  for (const Message &message : legalMessages(request))
    if (std::optional<BlockPlan> plan =
            planWith(message, tile, request.elementBits);
        plan && (!best || cost(*plan) < cost(*best)))
      best = plan;
  return best;
}

} // namespace anytile::xe
