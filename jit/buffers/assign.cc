// Starts from a buffer for every value, and spares what moves it can, those of the innermost loops first:
//  - A move's two buffers become one if their lifetimes do not overlap.
//  - Failing that, if the source is finished with, they trade their memory. That is a stencil's double buffer, a swap
//    of two carries, and an accepted proposal. Memory that trades cannot be the caller's.
//  - Only then is it a copy, and explain() says why.
#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "jit/buffers/explain.h"
#include "jit/buffers/lifetimes.h"

namespace gyre::compiler {
namespace {

class DisjointSets {
 public:
  explicit DisjointSets(size_t size) : parents_(size) { std::iota(parents_.begin(), parents_.end(), 0); }
  BufferId find(BufferId id) {
    while (parents_[id] != id) id = parents_[id] = parents_[parents_[id]];
    return id;
  }
  BufferId add() { return parents_.emplace_back(static_cast<BufferId>(parents_.size())); }
  void join(BufferId member, BufferId into) { parents_[find(member)] = find(into); }

 private:
  std::vector<BufferId> parents_;
};

class BufferAssigner {
  using Purpose = Move::Purpose;
  using Moves = decltype(StepPlan::moves);

 public:
  BufferAssigner(const rt::Graph& graph, const Schedule& schedule, const CompileOptions& options)
      : graph_(graph),
        schedule_(schedule),
        options_(options),
        plan_(graph),
        times_(find_lifetimes(graph, schedule, options, plan_)),
        lives_(times_.of_buffer),
        merged_(lives_.size()),
        pools_(lives_.size()),
        trades_(lives_.size()) {}

  BufferPlan run() && {
    std::vector<Wish> wishes = by_priority();
    for (const Wish& wish : wishes) grant(wish);
    share_spares();
    for (size_t value = 0; value < graph_.types.size(); ++value) rename(plan_.buffer_of[static_cast<rt::Value>(value)]);
    for (int step = 0; step < std::ssize(plan_.steps); ++step) order_moves(step);
    scope_memory();
    if (options_.remarks != nullptr) explain(wishes);
    return std::move(plan_);
  }

 private:
  struct Wish {
    Move move;
    int step;
    bool source_lives_on;
  };

  int time_of(int step, Moment moment) const { return times_.of_step[step].time + moment; }
  Buffer::Kind kind_of(BufferId id) const { return plan_.buffers[id].kind; }
  void rename(BufferId& id) { id = id == no_buffer ? id : merged_.find(id); }

  // What is written to a buffer ends the life of what it held.
  bool lives_on(BufferId id, int step, const Moves& moves) const {
    const auto replaces = [&](const Move& move) { return move.to == id && move.from != id; };
    return lives_[id].contains(time_of(step, moves_write)) && std::ranges::none_of(moves, replaces);
  }

  std::vector<Wish> by_priority() const {
    std::vector<Wish> wishes;
    for (int step = 0; step < std::ssize(plan_.steps); ++step) {
      const Moves& moves = plan_.steps[step].moves;
      for (const Move& move : moves) {
        if (move.kind == Move::Kind::fill) continue;
        const bool is_large = plan_.buffers[move.to].elements > options_.thresholds.traded_elements;
        wishes.push_back({move, step, is_large && lives_on(move.from, step, moves)});
      }
    }
    std::ranges::stable_sort(wishes, {}, [&](const Wish& wish) {
      const StepTime& at = times_.of_step[wish.step];
      const Purpose purpose = wish.move.purpose;
      if (purpose <= Purpose::reading) return std::tuple(false, static_cast<int>(purpose), -at.time);
      return std::tuple(true, -at.loop_depth, static_cast<int>(purpose));
    });
    return wishes;
  }

  void grant(const Wish& wish) {
    const BufferId from = merged_.find(wish.move.from), to = merged_.find(wish.move.to);
    // A variable's lifetime is the times at which it is written. Its readers need no copy if they meet none of them.
    if (wish.move.purpose == Purpose::assignment) {
      const bool is_early = is_update_of_variable(wish) && !lives_[from].overlaps(lives_[to]);
      const int written = is_early ? lives_[from].first() : time_of(wish.step, moves_write);
      lives_[to].add(written, written);
      if (is_early) merged_.join(from, to);
    } else if (wish.move.purpose == Purpose::reading) {
      if (!lives_[to].overlaps(lives_[from])) merged_.join(to, from);
    } else if (from == to || !options_.enables(Optimization::in_place)) {
      return;
    } else if (can_merge(from, to) || can_merge(to, from)) {
      kind_of(from) == Buffer::Kind::scratch ? merge(from, to) : merge(to, from);
    } else if (!wish.source_lives_on && can_trade(from, to)) {
      trades_[from] = trades_[to] = true;
      pools_.join(from, to);
    }
  }

  // Nothing can fail between such an update and its assignment, so the variable itself may take it.
  bool is_update_of_variable(const Wish& assignment) const {
    if (assignment.step == 0 || plan_.steps[assignment.step - 1].moves.size() != 1) return false;
    const Move& update = plan_.steps[assignment.step - 1].moves.front();
    if (update.purpose != Purpose::update || update.to != assignment.move.from) return false;
    const rt::Node* base = schedule_.defined[update.value];
    return base != nullptr && base->op == rt::Op::read_variable && base->get<rt::Slot>().index == assignment.move.to &&
           !lives_[update.from].contains(time_of(assignment.step - 1, moves_write));
  }

  bool can_merge(BufferId scratch, BufferId into) const {
    if (kind_of(scratch) != Buffer::Kind::scratch || lives_[scratch].overlaps(lives_[into])) return false;
    switch (kind_of(into)) {
      case Buffer::Kind::scratch:
        return true;
      case Buffer::Kind::output:
        return !trades_[scratch];
      case Buffer::Kind::row:
        return !trades_[scratch] && step_at(lives_[into].last()).region_holds(lives_[scratch]);
      default:
        return false;
    }
  }

  const StepTime& step_at(int time) const { return times_.of_step[times_.step_at[time / moments]]; }

  void merge(BufferId from, BufferId into) {
    lives_[into].add(lives_[from]);
    trades_[into] = trades_[into] || trades_[from];
    merged_.join(from, into);
    pools_.join(from, into);
  }

  bool can_trade(BufferId a, BufferId b) const {
    return kind_of(a) == Buffer::Kind::scratch && kind_of(b) == Buffer::Kind::scratch &&
           plan_.buffers[a].elements > options_.thresholds.traded_elements && options_.enables(Optimization::in_place);
  }

  // Buffers that trade form a pool, whose memory is held for as long as any of them is needed. Without this, a row of
  // stencil loops would hold a spare for each.
  void share_spares() {
    absl::flat_hash_map<BufferId, BufferIds> kept;
    for (BufferId id = 0; id < std::ssize(lives_); ++id) {
      if (!trades_[id] || merged_.find(id) != id) continue;
      BufferIds& pool = kept[pools_.find(id)];
      const auto* host = std::ranges::find_if(pool, [&](BufferId other) { return can_merge(id, other); });
      host == pool.end() ? pool.push_back(id) : merge(id, *host);
    }
  }

  // Puts a step's moves in an order in which none overwrites what another has yet to read.
  void order_moves(int step) {
    Moves wanted = std::exchange(plan_.steps[step].moves, {}), pending;
    Moves& ordered = plan_.steps[step].moves;
    for (Move& move : wanted) {
      rename(move.from);
      rename(move.to);
      if (move.from == move.to) move.kind = Move::Kind::stay;
      if (move.kind != Move::Kind::fill) (move.kind == Move::Kind::stay ? ordered : pending).push_back(move);
    }
    const auto readers = [&](BufferId id) { return std::ranges::count(pending, id, &Move::from); };
    const auto may_trade = [&](const Move& move) {
      return can_trade(move.from, move.to) && !lives_on(move.from, step, wanted);
    };
    // Copies go first, since a trade takes its source away.
    std::stable_partition(pending.begin(), pending.end(), [&](const Move& move) { return !may_trade(move); });
    while (!pending.empty()) {
      auto* ready = std::ranges::find_if(
          pending, [&](const Move& move) { return move.kind == Move::Kind::stay || readers(move.to) == 0; });
      auto* next = ready == pending.end() ? pending.begin() : ready;  // the rest are cycles
      Move move = *next;
      pending.erase(next);
      if (move.kind == Move::Kind::copy && may_trade(move) && readers(move.from) == 0) {
        move.kind = Move::Kind::trade;
        pools_.join(move.from, move.to);
      }
      if (auto* blocked = std::ranges::find(pending, move.to, &Move::from); blocked != pending.end()) {
        if (move.kind == Move::Kind::copy) ordered.push_back(set_aside(*blocked, step));
        blocked->from = move.kind == Move::Kind::copy ? ordered.back().to : move.from;
        if (blocked->from == blocked->to) blocked->kind = Move::Kind::stay;
      }
      ordered.push_back(move);
    }
    std::ranges::copy_if(wanted, std::back_inserter(ordered), [](const Move& m) { return m.kind == Move::Kind::fill; });
  }

  Move set_aside(Move move, int step) {
    plan_.buffers.push_back({.dtype = plan_.buffers[move.to].dtype, .elements = plan_.buffers[move.to].elements});
    lives_.emplace_back().add(time_of(step, moves_read), time_of(step, moves_read));
    move.to = merged_.add();
    pools_.add();
    return move;
  }

  // Scratch memory is freed in the innermost region that holds its whole pool's lifetime. The loops and branches
  // between that region and a trade pass the two addresses on.
  void scope_memory() {
    for (BufferId id = 0; id < std::ssize(lives_); ++id) {
      if (const BufferId pool = pools_.find(id); pool != id && merged_.find(id) == id) lives_[pool].add(lives_[id]);
    }
    for (BufferId id = 0; id < std::ssize(lives_); ++id) {
      if (kind_of(id) != Buffer::Kind::scratch || merged_.find(id) != id) continue;
      const Lifetime& life = lives_[pools_.find(id)];
      int step = times_.step_at[life.last() / moments];
      while (!times_.of_step[step].region_holds(life)) step = times_.of_step[step].parent;
      plan_.steps[step].freed.push_back(id);
    }
    for (int step = 0; step < std::ssize(plan_.steps); ++step) {
      for (const Move& move : plan_.steps[step].moves) {
        if (move.kind != Move::Kind::trade) continue;
        for (int at = step; !times_.of_step[at].region_holds(lives_[pools_.find(move.to)]);) {
          BufferIds& traded = plan_.steps[at = times_.of_step[at].parent].traded;
          for (const BufferId id : {move.from, move.to}) {
            if (std::ranges::find(traded, id) == traded.end()) traded.push_back(id);
          }
        }
      }
    }
  }

  void explain(const std::vector<Wish>& wishes) {
    for (const Wish& wish : wishes) {
      const Moves& moves = plan_.steps[wish.step].moves;
      const auto* made = std::ranges::find(moves, merged_.find(wish.move.to), &Move::to);
      if (made == moves.end()) continue;
      explain_move(schedule_, plan_, options_, *made, times_.of_step[wish.step].loop,
                   wish.source_lives_on ? std::optional(times_.last_reader[wish.move.value]) : std::nullopt);
    }
  }

  const rt::Graph& graph_;
  const Schedule& schedule_;
  const CompileOptions& options_;
  BufferPlan plan_;
  Lifetimes times_;
  std::vector<Lifetime>& lives_;
  DisjointSets merged_;
  DisjointSets pools_;
  std::vector<bool> trades_;
};

}  // namespace

BufferPlan assign_buffers(const rt::Graph& graph, const Schedule& schedule, const CompileOptions& options) {
  return BufferAssigner(graph, schedule, options).run();
}

}  // namespace gyre::compiler
