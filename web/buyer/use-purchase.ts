import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import {
  type Answer,
  type Challenge,
  type Choice,
  isRefusal,
  type Line,
  type Order,
  type Refusal,
  type RefusalCode,
  type SaleClient,
} from '../../src/client/index.js';

export interface Question {
  challenge: Challenge;
  after?: RefusalCode;
  answer(answer: Answer): void;
  fail(error: unknown): void;
}

/** Why the last attempt placed no order. NOT_PLACED is for an attempt that a reload interrupted. */
export type Setback = RefusalCode | 'NOT_PLACED' | 'FAULT';

export interface Purchase {
  /** The challenge on screen. It stays until the purchase is over. */
  question?: Question;
  setback?: Setback;
  /** The order that this page has just placed. */
  placedId?: string;
  buy(lines: Line[]): void;
  joinLine(lines: Line[]): void;
  leaveLine(): void;
  stop(): void;
  dismiss(): void;
}

type Outcome = Pick<Purchase, 'setback' | 'placedId'>;

/** Connects the client's purchase to the page: shows challenges to the buyer, and keeps the outcome. */
export function usePurchase(client: SaleClient): Purchase {
  const [question, setQuestion] = useState<Question>();
  const [outcome, setOutcome] = useState<Outcome>({});
  const running = useRef<AbortController | undefined>(undefined);

  async function attempt(task: (choice: Omit<Choice, 'lines'>) => Promise<Outcome>): Promise<void> {
    if (running.current) return;
    running.current = new AbortController();
    const { signal } = running.current;
    setOutcome({});
    const result = await task({
      signal,
      solve: (challenge, after) =>
        new Promise((answer, fail) => setQuestion({ challenge, after, answer, fail })),
    }).catch((error: unknown): Outcome => {
      if (signal.aborted) return {};
      console.warn(error);
      return { setback: 'FAULT' };
    });
    running.current = undefined;
    setQuestion(undefined);
    setOutcome(result);
  }

  useLayoutEffect(() => {
    const { resumed } = client;
    if (resumed) attempt(async () => outcomeOf(await resumed, 'NOT_PLACED'));
  }, [client]);

  return {
    question,
    ...outcome,
    buy: (lines) => attempt(async (choice) => outcomeOf(await client.buy({ ...choice, lines }))),
    joinLine: (lines) => attempt(async (choice) => setbackOf(await client.joinLine({ ...choice, lines }))),
    leaveLine: () => attempt(async () => setbackOf(await client.leaveLine())),
    stop() {
      running.current?.abort();
      setQuestion(undefined);
    },
    dismiss: () => setOutcome({}),
  };
}

const setbackOf = (result: object): Outcome => (isRefusal(result) ? { setback: result.code } : {});

function outcomeOf(result: Order | Refusal, inPlaceOfANo?: Setback): Outcome {
  if (!isRefusal(result)) return { placedId: result.id };
  const isPlainNo = result.code !== 'OUTCOME_UNKNOWN' && result.code !== 'KEY_REUSED';
  return { setback: (isPlainNo && inPlaceOfANo) || result.code };
}
