import { setTimeout as sleep } from 'node:timers/promises';
import type { SampleSale } from '../../src/cli/rehearsal/sample-sale.js';
import { Tally } from '../../src/cli/rehearsal/tally.js';
import { type Challenge, POLL_SALE } from '../../src/client/documents.js';
import { repeat } from '../support/driver.js';
import { loopbackAddress } from '../support/nginx.js';
import type { Route } from '../support/raw-connection.js';
import { RawPool, rawPost } from '../support/raw-http.js';
import { RawSocket } from '../support/raw-socket.js';
import { until } from '../support/until.js';
import { bodyOf, type Harness } from './harness.js';

// The client's documents, without the fields that an earlier Flashgate lacks.
export const WATCH_TOKEN =
  'subscription ($saleId: ID!) { purchaseAccess(saleId: $saleId) { state token expiresAt ticket position unitsLeft lines { itemId quantity } } }';
const REQUEST_CHALLENGE = `mutation ($saleId: ID!) { result: requestChallenge(saleId: $saleId) { __typename
  ... on Challenge { id kind prompt choices image proofOfWork siteKey waitMs } ... on Refusal { code message retryAfterMs } } }`;

const CONNECTING_AT_ONCE = 50;
/** Buyers arrive in a sale's last minute. The start is brought forward when they are all there. */
const ARRIVAL_MS = 60_000;
const COUNTDOWN_MS = 2000;
/** The CPU is measured from this long before the start. */
const LEAD_MS = 400;

export interface PushedAccess {
  token: string | null;
  challenge?: Challenge | null;
}

export const accessIn = (message: string): PushedAccess => JSON.parse(message).payload.data.purchaseAccess;

export interface Buyer {
  index: number;
  /** The subscription's first message. */
  firstMessage: string;
  nextMessage(): Promise<string>;
  /** Sends an operation in the way that the server's buyers do, and gives the reply's text. */
  call(body: string): Promise<string>;
}

/** Connects buyers, each from their own address and on their own connections, and subscribes them to their access. */
export async function gatherBuyers(
  harness: Harness,
  routeFrom: (localAddress: string) => Route,
  { count, sale, watch, usesHttp }: { count: number; sale: SampleSale; watch: string; usesHttp?: boolean },
): Promise<Buyer[]> {
  const { jwts, stage } = harness;
  const [subscription, poll] = [watch, POLL_SALE].map((query) => bodyOf(query, { saleId: sale.id })) as [
    string,
    string,
  ];
  const buyers: Buyer[] = [];
  const connect = async (index: number): Promise<void> => {
    const [route, jwt] = [routeFrom(loopbackAddress(index)), jwts[index] as string];
    // A busy node may turn a socket away.
    const socket = await until('the socket is let in', () => RawSocket.open(route, jwt));
    stage.onStop(() => socket.close());
    let id = 0;
    const subscribe = (): Promise<string> => {
      id = socket.start(subscription);
      return socket.next(id);
    };
    const firstMessage = await harness.untilAnswered(subscribe, (text) => text.includes('"state"'));
    let call = (body: string): Promise<string> => socket.next(socket.start(body));
    if (usesHttp) {
      const connection = await RawPool.open(route, 1);
      stage.onStop(() => connection.close());
      call = async (body) => (await connection.post(rawPost(body, jwt))).text;
      // nginx keeps a connection open only if it has been used.
      await call(poll);
    }
    buyers[index] = { index, firstMessage, nextMessage: () => socket.next(id), call };
  };
  await repeat((index) => index < count, connect, CONNECTING_AT_ONCE);
  return buyers;
}

/** The challenge that came with the token, or else one that the buyer asks for. */
export async function challengeOf(
  harness: Harness,
  saleId: string,
  buyer: Buyer,
  { challenge }: PushedAccess,
): Promise<Challenge> {
  if (challenge) return challenge;
  const text = await harness.untilAnswered(
    () => buyer.call(bodyOf(REQUEST_CHALLENGE, { saleId })),
    (reply) => reply.includes('"prompt"'),
  );
  const reply = JSON.parse(text);
  return (reply.payload ?? reply).data.result;
}

/** A sale with no forced wait before an answer, which would hide the server's speed. */
export const announceSale = ({ driver }: Harness, units: number, challenge: string): Promise<SampleSale> =>
  driver.scheduleSale(units, 1, {
    startsAt: new Date(Date.now() + ARRIVAL_MS),
    challenge,
    minAnswerMs: 0,
    answerSpreadMs: 0,
  });

/** Starts the sale after a countdown, and has each buyer `act` on their token. Times each from the start until that is done. */
export async function timeStart(
  harness: Harness,
  { sale, buyers, countdownMs = COUNTDOWN_MS }: { sale: SampleSale; buyers: Buyer[]; countdownMs?: number },
  act: (buyer: Buyer, access: PushedAccess) => unknown,
): Promise<{ tally: Tally; startsAtMs: number; cpuUs: number }> {
  const tally = new Tally();
  const enter = async (buyer: Buyer): Promise<void> => {
    let access: PushedAccess;
    do access = accessIn(await buyer.nextMessage());
    while (!access.token);
    await act(buyer, access);
    tally.record(startsAtMs, Date.now());
  };
  const startsAtMs = await harness.driver.start(sale, countdownMs);
  const everyone = Promise.all(buyers.map(enter));
  await Promise.race([everyone, sleep(startsAtMs - LEAD_MS - Date.now())]);
  const [, cpuUs] = await harness.measure(() => everyone);
  return { tally, startsAtMs, cpuUs };
}
