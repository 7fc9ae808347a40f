import type { RequestError } from '../../src/client/api.js';
import { overHttp, overSockets } from './transports.js';

const REFUSAL = '... on Refusal { code retryAfterMs }';
const ORDER = `{ ... on Order { id status version } ${REFUSAL} }`;
const ACCESS = 'state token';

const DOCUMENTS = {
  access: `query ($saleId: ID!) { result: purchaseAccess(saleId: $saleId) { ${ACCESS} } }`,
  purchase: `mutation ($input: PurchaseInput!) { result: purchase(input: $input) ${ORDER} }`,
  pay: `mutation ($orderId: ID!) { result: payOrder(orderId: $orderId) ${ORDER} }`,
  cancel: `mutation ($orderId: ID!) { result: cancelOrder(orderId: $orderId) ${ORDER} }`,
  debit: `mutation ($input: WalletChangeInput!) { result: debitWallet(input: $input) { ... on Wallet { balance } ${REFUSAL} } }`,
  join: `mutation ($input: JoinLineInput!) { result: joinLine(input: $input) { ... on PurchaseAccess { ${ACCESS} } ${REFUSAL} } }`,
  leave: `mutation ($saleId: ID!) { result: leaveLine(saleId: $saleId) { ... on PurchaseAccess { ${ACCESS} } ${REFUSAL} } }`,
};

/** The idempotent operations: repeating one must change nothing. */
export const KEYED_OPS: ApiRequest['op'][] = ['purchase', 'pay', 'cancel', 'debit'];

export interface ApiRequest {
  op: keyof typeof DOCUMENTS;
  /** Calls with the same `op` and subject are repeats of one another. */
  subject: string;
  /** Who makes the call, unless it is the admin. */
  buyerId?: string;
  variables: object;
  bearer: string;
}

export interface Reply {
  /** The code of a refusal or an error. NETWORK means that no reply came. */
  code?: string;
  retryAfterMs?: number;
  id?: string;
  status?: string;
  version?: number;
  state?: string;
  token?: string | null;
}

export interface Call extends ApiRequest {
  url: string;
  /** True if the node refused the call before anything ran. */
  wasTurnedAway: boolean;
  sentAtMs: number;
  doneAtMs: number;
  reply: Reply;
}

export interface Span {
  fromMs: number;
  toMs: number;
}

export interface PushedOrder {
  id: string;
  version: number;
  status: string;
}

/** Everything that clients asked and were told, and when the faults kept them from being served. */
export class History {
  readonly calls: Call[] = [];
  /** What subscriptions showed, oldest first. */
  readonly pushes: PushedOrder[] = [];
  /** When no node could have served anyone. The real outages began no later, and ended no sooner. */
  readonly outages: Span[] = [];
  readonly shutEntrances: Span[] = [];
  private readonly transports = { http: overHttp, socket: overSockets() };

  /** Records the time that `work` takes. */
  async during(spans: 'outages' | 'shutEntrances', work: () => Promise<unknown>): Promise<void> {
    const fromMs = Date.now();
    await work();
    this[spans].push({ fromMs, toMs: Date.now() });
  }

  async ask(url: string, ask: ApiRequest, transport: 'http' | 'socket' = 'http'): Promise<Reply> {
    const sentAtMs = Date.now();
    let wasTurnedAway = false;
    const onTurnedAway = (): void => {
      wasTurnedAway = true;
    };
    const reply = await this.transports[transport]({
      ...ask,
      url,
      query: DOCUMENTS[ask.op],
      onTurnedAway,
    }).then(
      (data) => (data as { result: Reply }).result,
      ({ code, retryAfterMs }: RequestError): Reply => ({ code, retryAfterMs }),
    );
    this.calls.push({ ...ask, url, wasTurnedAway, sentAtMs, doneAtMs: Date.now(), reply });
    return reply;
  }
}
