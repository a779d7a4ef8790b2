#include "Emulator/Hopper/Emulator.h"

#include "Emulator/Hopper/ThreadBlock.h"

#include <cstring>

namespace anytile::emulator {
namespace {

using namespace hopper;

class HopperEmulator : public Executable {
public:
  HopperEmulator(Program program, uint64_t seed)
      : program(std::move(program)), seed(seed) {}

  size_t argumentCount() const override { return program.parameters.size(); }

  std::string run(const Launch &launch) const override {
    LaunchState state(launch, seed);
    if (std::string error = readMaps(state); !error.empty())
      return error;
    uint32_t number = 0;
    for (int32_t z = 0; z < launch.grid[2]; ++z)
      for (int32_t y = 0; y < launch.grid[1]; ++y)
        for (int32_t x = 0; x < launch.grid[0]; ++x)
          if (std::string error =
                  ThreadBlock(program, state, {x, y, z}, number++).run();
              !error.empty())
            return error + describeProgram({x, y, z});
    return {};
  }

private:
  std::string readMaps(LaunchState &state) const {
    for (auto [parameter, address] :
         llvm::zip(program.parameters, state.launch.arguments)) {
      if (!parameter.isTensorMap)
        continue;
      TensorMap &map = state.maps[address];
      if (address != 0)
        std::memcpy(&map, reinterpret_cast<const void *>(address), sizeof(map));
      if (const char *rule = map.brokenRule())
        return describeLocation(program.kernel->getLoc()) +
               ": error: a tensor map is not valid: " + rule;
    }
    return {};
  }

  Program program;
  uint64_t seed;
};

} // namespace

std::unique_ptr<Executable> makeHopperEmulator(ModuleOp threadCode,
                                               uint64_t seed) {
  std::optional<Program> program = Program::compile(threadCode);
  if (!program)
    return nullptr;
  return std::make_unique<HopperEmulator>(std::move(*program), seed);
}

} // namespace anytile::emulator
