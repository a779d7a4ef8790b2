#include "Checking/Races.h"

#include "llvm/Support/MathExtras.h"

#include <bit>
#include <cstring>

namespace anytile::checking {

constexpr uint64_t kPageBytes = 16384;
/// With their epochs, these take 2 GiB.
constexpr size_t kMaxRecords = size_t{1} << 26;

static uint64_t bitsAt(uint64_t address, unsigned bytes) {
  uint64_t bits = 0;
  std::memcpy(&bits, std::bit_cast<const void *>(address), bytes);
  return bits;
}

bool RaceDetector::begin(History &ofProgram, const Site &access) {
  history = &ofProgram;
  site = &access;
  releasing.clear();
  overwritten.clear();
  if (history->epoch == 0) {
    history->epoch = epochs.size();
    epochs.push_back({history->program});
  }
  Cell &latest = latestRecords[site];
  if (records[latest].epoch != history->epoch) {
    latest = records.size();
    records.push_back({site, history->epoch});
  }
  record = latest;
  return records.size() < kMaxRecords;
}

bool RaceDetector::isConcurrent(Cell cell) const {
  if (cell == 0)
    return false;
  const Epoch &epoch = epochs[records[cell].epoch];
  return epoch.program != history->program &&
         !history->clock.contains(epoch.release);
}

Race RaceDetector::raceWith(Cell cell, uint64_t address) const {
  return {address, records[cell].site, epochs[records[cell].epoch].program};
}

/// Takes a range within one page, whose cells it makes small enough.
RaceDetector::Window RaceDetector::windowOf(Extent range) {
  unsigned shift = std::countr_zero(range.begin | range.end |
                                    static_cast<uint64_t>(site->elementBytes));
  uint64_t base = llvm::alignDown(range.begin, kPageBytes);
  std::unique_ptr<Page> &page = pages[base / kPageBytes];
  if (!page)
    page = std::make_unique<Page>(Page{shift});
  if (shift < page->shift) {
    for (Cells *cells : {&page->store, &page->loads[0], &page->loads[1],
                         &page->atomics[0], &page->atomics[1]}) {
      Cells finer(cells->size() << (page->shift - shift));
      for (size_t at = 0; at < finer.size(); ++at)
        finer[at] = (*cells)[at >> (page->shift - shift)];
      *cells = std::move(finer);
    }
    page->shift = shift;
  }
  return {*page, base, (range.begin - base) >> page->shift,
          (range.end - base) >> page->shift};
}

/// The end of the run of equal cells that starts at `from`.
static size_t endOfRun(const std::vector<uint32_t> &cells, size_t from,
                       size_t end) {
  // Mostly all are equal, which `memcmp` finds faster than a loop.
  const uint32_t *first = &cells[from];
  if (end - from > 1 && first[0] == first[1] &&
      std::memcmp(first, first + 1, (end - from - 1) * sizeof(*first)) == 0)
    return end;
  while (from < end && cells[from] == *first)
    ++from;
  return from;
}

size_t RaceDetector::findConcurrent(const Cells &cells, const Window &window,
                                    size_t from) const {
  if (cells.empty())
    return window.end;
  while (from < window.end && !isConcurrent(cells[from]))
    from = endOfRun(cells, from, window.end);
  return from;
}

void RaceDetector::remember(std::array<Cells, 2> &slots, const Window &window) {
  size_t count = kPageBytes >> window.page.shift;
  slots[0].resize(count);
  for (size_t at = window.first; at < window.end;) {
    size_t end = endOfRun(slots[0], at, window.end);
    Cells &cells = slots[isConcurrent(slots[0][at]) ? 1 : 0];
    cells.resize(count);
    std::fill(cells.data() + at, cells.data() + end, record);
    at = end;
  }
}

/// For a load or an atomic. Each races with stores, and with the other kind.
std::optional<Race> RaceDetector::checkRead(const Window &window) {
  Page &page = window.page;
  auto &others = site->isAtomic() ? page.loads : page.atomics;
  for (const Cells *cells : {&page.store, &others[0], &others[1]})
    if (size_t at = findConcurrent(*cells, window, window.first);
        at < window.end)
      return raceWith((*cells)[at], window.addressOf(at));
  remember(site->isAtomic() ? page.atomics : page.loads, window);
  return std::nullopt;
}

std::optional<Race> RaceDetector::checkStore(const Window &window) {
  Page &page = window.page;
  page.store.resize(kPageBytes >> page.shift);
  for (const Cells *cells :
       {&page.loads[0], &page.loads[1], &page.atomics[0], &page.atomics[1]})
    for (size_t at = findConcurrent(*cells, window, window.first);
         at < window.end; at = findConcurrent(*cells, window, at + 1)) {
      // Over a concurrent store, this one must leave the bits as they are.
      if (!isConcurrent(page.store[at]))
        return raceWith((*cells)[at], window.addressOf(at));
    }
  unsigned bytes = 1U << page.shift;
  for (size_t at = findConcurrent(page.store, window, window.first);
       at < window.end; at = findConcurrent(page.store, window, at + 1))
    overwritten.push_back({window.addressOf(at),
                           bitsAt(window.addressOf(at), bytes), bytes,
                           page.store[at]});
  std::fill(page.store.data() + window.first, page.store.data() + window.end,
            record);
  return std::nullopt;
}

std::optional<Race> RaceDetector::touch(Extent range) {
  if (site->releases)
    releasing.push_back(range);
  while (range.begin < range.end) {
    uint64_t end =
        std::min(range.end, llvm::alignTo(range.begin + 1, kPageBytes));
    Window window = windowOf({range.begin, end});
    std::optional<Race> race = site->kind == AccessKind::Store
                                   ? checkStore(window)
                                   : checkRead(window);
    if (race)
      return race;
    range.begin = end;
  }
  return std::nullopt;
}

void RaceDetector::acquire(Extent range) {
  Clock last;
  for (uint64_t at = range.begin; at < range.end; at += site->elementBytes) {
    auto found = released.find(at);
    if (found == released.end() || found->second.isSameAs(last))
      continue;
    last = found->second;
    history->clock = history->clock.joined(last);
  }
}

void RaceDetector::release() {
  epochs[std::exchange(history->epoch, 0)].release = ++releases;
  history->clock = history->clock.joined(Clock(releases));
  // Neighbouring elements mostly have one clock, and then still share one.
  Clock before, after = history->clock;
  for (Extent range : releasing)
    for (uint64_t at = range.begin; at < range.end; at += site->elementBytes) {
      Clock &clock = released[at];
      if (!clock.isSameAs(before)) {
        before = clock;
        after = clock.joined(history->clock);
      }
      clock = after;
    }
}

std::optional<Race> RaceDetector::finish() {
  if (!releasing.empty())
    release();
  for (const Overwritten &old : overwritten)
    if (bitsAt(old.address, old.bytes) != old.bits)
      return raceWith(old.earlier, old.address);
  return std::nullopt;
}

} // namespace anytile::checking
