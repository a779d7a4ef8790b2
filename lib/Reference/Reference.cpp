#include "Reference/Reference.h"

#include "Reference/Program.h"
#include "Runtime/HostCalls.h"

namespace anytile {
namespace {

using namespace reference;

class Interpreter : public Executable {
public:
  Interpreter(tt::FuncOp kernel, ElementFunctions functions)
      : body(kernel.getBody()), functions(std::move(functions)),
        mayWait(hasWaitingLoop(kernel)) {}

  size_t argumentCount() const override { return body.getNumArguments(); }

  std::string run(const Launch &launch) const override {
    Values arguments;
    for (auto [bits, type] :
         llvm::zip(launch.arguments, body.getArgumentTypes()))
      arguments.push_back({Element{truncate(bits, type)}});
    auto runProgram = [&](Grid id, Turn *turn) {
      Program program(functions, launch, id, turn);
      return failed(program.runRegion(body, arguments))
                 ? withDetail(program.getError(), describeProgram(id))
                 : "";
    };
    if (mayWait)
      return runInTurns(launch, Threads::One, /*arenaBytes=*/0,
                        [&](Turn &turn) { return runProgram(turn.id, &turn); });
    for (int32_t z = 0; z < launch.grid[2]; ++z)
      for (int32_t y = 0; y < launch.grid[1]; ++y)
        for (int32_t x = 0; x < launch.grid[0]; ++x)
          if (std::string error = runProgram({x, y, z}, nullptr);
              !error.empty())
            return error;
    return {};
  }

private:
  Region &body;
  ElementFunctions functions;
  bool mayWait;
};

} // namespace

std::unique_ptr<Executable> makeInterpreter(ModuleOp module) {
  tt::FuncOp kernel = findKernel(module);
  if (!kernel)
    return nullptr;
  ElementFunctions functions;
  WalkResult walk = module.walk([&](Operation *op) -> WalkResult {
    if (!isElementwise(op) || isa<arith::ConstantOp>(op))
      return success();
    ElementFunction &function = functions[op] = elementFunction(op);
    return function ? success() : reportUnsupportedOnHost(op);
  });
  if (walk.wasInterrupted())
    return nullptr;
  return std::make_unique<Interpreter>(kernel, std::move(functions));
}

} // namespace anytile
