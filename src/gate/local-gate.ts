import { LRUCache } from 'lru-cache';
import type { GateRequest, Snapshot, Verdict, WrongAnswers } from './gate-types.js';

const NONE: WrongAnswers = { count: 0, lastAtMs: 0 };

/**
 * Stands in for lua/gate-claim.lua while Redis is away. It keeps no claims: a process has one batch in flight for
 * each sale, which bounds the load, and Postgres declines what does not fit.
 */
export class LocalGate {
  /** Also those that Redis reported, so that its loss gives no guess back. */
  private readonly wrongAnswers = new LRUCache<string, WrongAnswers>({ max: 50_000 });

  wrongAnswersOf(gateId: string, buyerId: string): WrongAnswers {
    return this.wrongAnswers.get(gateId + buyerId) ?? NONE;
  }

  note(gateId: string, buyerId: string, wrong: WrongAnswers): void {
    if (wrong.count > 0) this.wrongAnswers.set(gateId + buyerId, wrong);
    else this.wrongAnswers.delete(gateId + buyerId);
  }

  judge(gateId: string, { free }: Snapshot, { wants, answer }: GateRequest, nowMs: number): Verdict {
    if (answer && answer.guess < this.wrongAnswersOf(gateId, answer.buyerId).count) return 'spent';
    if (answer?.isRight === false) {
      this.note(gateId, answer.buyerId, { count: answer.guess + 1, lastAtMs: nowMs });
      return 'spoiled';
    }
    return wants.every(([counter, units]) => units <= (free[counter] ?? 0)) ? 'granted' : 'short';
  }
}
