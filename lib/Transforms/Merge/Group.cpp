#include "Transforms/Merge/Group.h"

namespace anytile::merge {

using namespace arith;

/// The relative costs of a round. On an H100, 64 rows take 1.5 times as long as
/// 16. A round in turn is not pipelined, and is guessed to take twice that.
constexpr int64_t kUnmergedCost = 2, kCommonCost = 3, kInTurnCost = 6;

Value hasMember(TileBuilder &b, Value members, Value member) {
  Value bit = b.with<AndIOp>(b.make<ShRUIOp>(members, member), 1);
  return b.compare(CmpIPredicate::ne, bit, 0);
}

void cloneFor(TileBuilder &b, Operation &op, IRMapping &mapping, unsigned axis,
              Value id, Value extent) {
  auto replacementOf = [&](Operation *query) -> Value {
    auto along = static_cast<tt::GridAxis>(axis);
    if (auto asked = dyn_cast<tt::ProgramIdOp>(query))
      return asked.getAxis() == along ? id : Value();
    auto asked = dyn_cast<tt::NumProgramsOp>(query);
    return asked && asked.getAxis() == along ? extent : Value();
  };
  if (Value replacement = replacementOf(&op))
    return mapping.map(op.getResult(0), replacement);
  b.clone(op, mapping)->walk([&](Operation *inner) {
    if (Value replacement = replacementOf(inner))
      inner->getResult(0).replaceAllUsesWith(replacement);
  });
}

namespace {

/// What the probe finds of one member's loop, as i64.
struct Span {
  Value lower;
  Value rounds;
  /// The values of the counter between which its edges hide nothing.
  Value begin;
  Value end;
};

struct Member {
  Value id;
  /// Whether it is in the grid, and reaches the loops. If not, the rest means
  /// nothing.
  Value isActive;
  SmallVector<Value> keys;
  SmallVector<Span> loops;
};

class Prober {
public:
  Prober(TileBuilder &b, const Sharing &sharing, Value id, Value extent)
      : b(b), sharing(sharing), id(id), extent(extent) {}

  Member run() {
    SmallVector<Value> found = emitFrom(0);
    ArrayRef<Value> rest = found;
    Member member{id, rest.consume_front()};
    while (member.keys.size() < sharing.keys.size())
      member.keys.push_back(rest.consume_front());
    for (; !rest.empty(); rest = rest.drop_front(4))
      member.loops.push_back({rest[0], rest[1], rest[2], rest[3]});
    return member;
  }

private:
  /// Gives the fields of a `Member` in a row, as an `if` yields them.
  SmallVector<Value> emitFrom(size_t level) {
    for (Operation &op : *sharing.path[level])
      if (sharing.probe.contains(&op))
        cloneFor(b, op, mapping, sharing.axis, id, extent);
    if (level + 1 == sharing.path.size())
      return emitFields();
    scf::IfOp original = sharing.branchIn(level);
    Value condition = mapping.lookupOrDefault(original.getCondition());
    if (sharing.path[level + 1] != original.thenBlock())
      condition = b.with<XOrIOp>(condition, 1);
    SmallVector<Type> types = {b.getI1Type()};
    llvm::append_range(types, ValueRange(sharing.keys).getTypes());
    types.append(4 * sharing.loops.size(), b.getI64Type());
    auto branch = b.make<scf::IfOp>(types, condition, /*withElseRegion=*/true);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(branch.thenBlock());
    b.make<scf::YieldOp>(emitFrom(level + 1));
    b.setInsertionPointToStart(branch.elseBlock());
    b.make<scf::YieldOp>(
        llvm::map_to_vector(types, [&](Type type) { return b.zero(type); }));
    return ValueRange(branch.getResults());
  }

  SmallVector<Value> emitFields() {
    SmallVector<Value> fields = {b.boolean({}, true)};
    for (Value key : sharing.keys)
      fields.push_back(mapping.lookup(key));
    for (const Loop &loop : sharing.loops) {
      Span span = emitSpan(loop);
      fields.append({span.lower, span.rounds, span.begin, span.end});
    }
    return fields;
  }

  /// A loop whose bounds are near those of an i32 has no common rounds.
  Span emitSpan(Loop loop) {
    constexpr int64_t kLimit = 1 << 30;
    Value fits = b.boolean({}, loop.isShared);
    auto bound = [&](Value original) {
      Value wide = b.resize(mapping.lookupOrDefault(original), 64);
      Value clamped = b.clamp(wide, 1 - kLimit, kLimit - 1);
      fits = b.both(fits, b.make<CmpIOp>(CmpIPredicate::eq, wide, clamped));
      return clamped;
    };
    Value lower = bound(loop.op.getLowerBound());
    Value upper = bound(loop.op.getUpperBound());
    Value length = b.with<MaxSIOp>(b.make<SubIOp>(upper, lower), 0);
    Value count =
        b.with<DivSIOp>(b.with<AddIOp>(length, loop.step - 1), loop.step);
    Value none = b.zero(b.getI64Type());
    Rounds plain{none, b.select(fits, count, none)};
    for (const Edge &edge : loop.edges)
      plain = edge.narrow(b, plain, count, mapping);
    auto counterIn = [&](Value round) -> Value {
      return b.make<AddIOp>(lower, b.with<MulIOp>(round, loop.step));
    };
    return {lower, count, counterIn(plain.begin), counterIn(plain.end)};
  }

  TileBuilder &b;
  const Sharing &sharing;
  Value id, extent;
  IRMapping mapping;
};

/// Combines what the probes have found.
class Voter {
public:
  Voter(TileBuilder &b, ArrayRef<Member> members)
      : b(b), members(members),
        joins(llvm::map_to_vector(members, std::mem_fn(&Member::isActive))) {}

  /// Leaves out the members whose keys are not those of `own`, and all of them
  /// if that one is not active.
  void agreeWith(Value own) {
    auto isOwn = llvm::map_to_vector(
        members, [&](const Member &member) { return equal(member.id, own); });
    Value isActive = firstOf(isOwn, std::mem_fn(&Member::isActive));
    for (Value &join : joins)
      join = b.both(join, isActive);
    for (size_t at = 0; at < members[0].keys.size(); ++at) {
      Value key = firstOf(isOwn, [&](const Member &it) { return it.keys[at]; });
      for (auto [member, join] : llvm::zip(members, joins))
        join = b.both(join, equal(member.keys[at], key));
    }
  }

  /// Adds to `saving` what merging the loop with this number would save.
  CommonRounds commonRoundsOf(size_t at, int64_t step, Value &saving) {
    auto ofLeader = [&](Value Span::*field) {
      return firstOf(joins,
                     [&](const Member &it) { return it.loops[at].*field; });
    };
    Value lower = ofLeader(&Span::lower), begin = ofLeader(&Span::begin),
          end = ofLeader(&Span::end), zero = b.zero(b.getI64Type());
    Value isInStep = b.boolean({}, true);
    for (auto [member, join] : llvm::zip(members, joins)) {
      const Span &span = member.loops[at];
      begin = b.select(join, b.make<MaxSIOp>(begin, span.begin), begin);
      end = b.select(join, b.make<MinSIOp>(end, span.end), end);
      Value phase = b.with<RemSIOp>(b.make<SubIOp>(span.lower, lower), step);
      isInStep = b.both(isInStep, equal(b.select(join, phase, zero), zero));
    }
    Value length = b.with<MaxSIOp>(b.make<SubIOp>(end, begin), 0);
    Value count = b.select(isInStep, b.with<DivSIOp>(length, step), zero);
    saving = b.make<SubIOp>(saving, b.with<MulIOp>(count, kCommonCost));
    for (auto [member, join] : llvm::zip(members, joins)) {
      Value rounds = member.loops[at].rounds;
      Value saved = b.make<SubIOp>(
          b.with<MulIOp>(rounds, kUnmergedCost),
          b.with<MulIOp>(b.make<SubIOp>(rounds, count), kInTurnCost));
      saving = b.make<AddIOp>(saving, b.select(join, saved, zero));
    }
    return {lower, begin, count};
  }

  Group decide(const Sharing &sharing, Quorum quorum) {
    Group group;
    Value saving = b.zero(b.getI64Type()), none = b.zero(b.getI32Type());
    for (auto [at, loop] : llvm::enumerate(sharing.loops))
      group.loops.push_back(commonRoundsOf(at, loop.step, saving));
    for (size_t at = 0; at < sharing.keys.size(); ++at)
      group.keys.push_back(
          firstOf(joins, [&](const Member &it) { return it.keys[at]; }));
    Value leader = firstOf(joins, std::mem_fn(&Member::id)), bits = none;
    for (auto [at, member, join] : llvm::enumerate(members, joins)) {
      group.ids.push_back(b.select(join, member.id, leader));
      bits = b.select(join, b.with<OrIOp>(bits, int64_t{1} << at), bits);
    }
    Value allButFirst = b.make<AndIOp>(bits, b.with<SubIOp>(bits, 1));
    Value pays = quorum == Quorum::AnyTwo
                     ? b.compare(CmpIPredicate::ne, allButFirst, 0)
                     : b.compare(CmpIPredicate::sgt, saving, 0);
    group.members =
        quorum == Quorum::AnyOne ? bits : b.select(pays, bits, none);
    return group;
  }

private:
  Value equal(Value x, Value y) {
    return b.make<CmpIOp>(CmpIPredicate::eq, x, y);
  }

  /// A field of the first member whose flag is set.
  Value firstOf(ArrayRef<Value> flags,
                function_ref<Value(const Member &)> field) {
    Value chosen = field(members.back());
    for (size_t at = members.size() - 1; at-- > 0;)
      chosen = b.select(flags[at], field(members[at]), chosen);
    return chosen;
  }

  TileBuilder &b;
  ArrayRef<Member> members;
  SmallVector<Value> joins;
};

} // namespace

Group emitGroup(TileBuilder &b, const Sharing &sharing, Value first,
                Value extent, const GroupOptions &options) {
  SmallVector<Member, 0> members;
  for (int64_t at = 0; at < options.size; ++at) {
    Value id = b.with<AddIOp>(first, at);
    Value exists = at == 0 ? b.boolean({}, true)
                           : b.make<CmpIOp>(CmpIPredicate::slt, id, extent);
    Member member =
        Prober(b, sharing, b.select(exists, id, first), extent).run();
    member.isActive = b.both(member.isActive, exists);
    members.push_back(std::move(member));
  }
  Voter voter(b, members);
  if (options.own)
    voter.agreeWith(options.own);
  Group group = voter.decide(sharing, options.quorum);
  group.first = first;
  group.extent = extent;
  return group;
}

} // namespace anytile::merge
